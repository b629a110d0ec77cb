package sqltext

import "strings"

// A Change is a set of ways in which a statement may change its session.
type Change uint8

// The changes that matter to a driver.
const (
	// ChangesSetting is any change of a setting.
	ChangesSetting Change = 1 << iota
	// ChangesMeaning may make the same SQL mean something else (another table, or
	// another value for a literal) without every server reporting it.
	ChangesMeaning
	// ChangesDates may change the text of dates and times.
	ChangesDates
	// ChangesEncoding may change the client encoding.
	ChangesEncoding

	// AnyChange stands for a setting whose name is not known.
	AnyChange = ChangesSetting | ChangesMeaning | ChangesDates | ChangesEncoding
)

// SettingChange returns what a change of the named setting does. It also takes
// the words that stand for a setting in the grammar of SET and RESET.
func SettingChange(name string) Change {
	switch strings.ToLower(name) {
	case "all":
		return AnyChange
	case "datestyle", "timezone", "time":
		return ChangesSetting | ChangesDates
	case "client_encoding", "names":
		return ChangesSetting | ChangesEncoding
	case "search_path", "schema", "role", "session_authorization", "authorization", // the role counts through "$user"
		"timezone_abbreviations", "backslash_quote", "array_nulls", "transform_null_equals", "lc_monetary", "xmloption", "xml":
		return ChangesSetting | ChangesMeaning
	}
	return ChangesSetting
}

// readSet looks ahead from a SET or RESET.
func readSet(l lexer) Change {
	t := l.next()
	for t.isAny("session", "local") {
		t = l.next()
	}
	if t.is("constraints") || l.peek(0) == '.' { // the latter is an application's own setting
		return ChangesSetting
	}
	return SettingChange(t.name())
}

// readSetConfig looks ahead from set_config, at the name of the setting.
func (info *Info) readSetConfig(l lexer) {
	_, name, after := l.next(), l.next(), l.next()
	if after.text == ":" { // a cast to text
		_, _, after = l.next(), l.next(), l.next()
	}
	switch {
	case after.text == "," && name.kind == placeholder:
		info.Changes |= ChangesSetting
		info.SettingParams = append(info.SettingParams, name.number())
	case name.kind == literal && name.text[0] == '\'' && (after.text == "," || strings.Contains(name.text, ".")):
		info.Changes |= SettingChange(strings.Trim(name.text, "'"))
	default:
		info.Changes |= AnyChange
	}
}
