package protocol

// ParameterStatus reports a setting's value, at startup and whenever it changes.
type ParameterStatus struct {
	Name  string
	Value string
}

// Append implements [Message].
func (m *ParameterStatus) Append(dst []byte) ([]byte, error) {
	var p plan
	p.string("parameter name", m.Name)
	p.string("parameter value", m.Value)
	dst, err := p.begin(dst, TypeParameterStatus)
	if err != nil {
		return dst, err
	}
	return appendString(appendString(dst, m.Name), m.Value), nil
}

// Decode implements [Message].
func (m *ParameterStatus) Decode(body []byte) error {
	c := cursor{rest: body}
	c.string(&m.Name)
	c.string(&m.Value)
	return c.finish("ParameterStatus")
}

// NotificationResponse delivers a NOTIFY to a session that listens for it.
type NotificationResponse struct {
	PID     uint32 // of the backend that sent it
	Channel string
	Payload string
}

// Append implements [Message].
func (m *NotificationResponse) Append(dst []byte) ([]byte, error) {
	p := plan{size: 4}
	p.string("channel name", m.Channel)
	p.string("payload", m.Payload)
	dst, err := p.begin(dst, TypeNotificationResponse)
	if err != nil {
		return dst, err
	}
	dst = appendUint32(dst, m.PID)
	return appendString(appendString(dst, m.Channel), m.Payload), nil
}

// Decode implements [Message].
func (m *NotificationResponse) Decode(body []byte) error {
	c := cursor{rest: body}
	m.PID = c.uint32()
	c.string(&m.Channel)
	c.string(&m.Payload)
	return c.finish("NotificationResponse")
}
