package account

import (
	"os"
	"path/filepath"
	"runtime"
)

// File returns the path of one of libpq's per-user files, which has one name in
// the home directory and another in Windows's application data. It returns "" if
// the user has no such directory.
func File(unixName, windowsName string) string {
	return FileOn(runtime.GOOS == "windows", unixName, windowsName)
}

// FileOn is File by the rules of a chosen system.
func FileOn(windows bool, unixName, windowsName string) string {
	if windows {
		if appData := os.Getenv("APPDATA"); appData != "" {
			return filepath.Join(appData, "postgresql", windowsName)
		}
		return ""
	}
	home := os.Getenv("HOME")
	if home == "" {
		u, err := Lookup()
		if err != nil || u.HomeDir == "" {
			return ""
		}
		home = u.HomeDir
	}
	return filepath.Join(home, unixName)
}
