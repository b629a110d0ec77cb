package pq

// SSLMode is a value of sslmode. Besides the constants, it may be "pqgo-" and a
// key given to [RegisterTLSConfig].
type SSLMode string

// The values of sslmode. The default is SSLModeRequire.
const (
	SSLModeDisable    SSLMode = "disable"     // never TLS
	SSLModeAllow      SSLMode = "allow"       // TLS if the server refuses clear text
	SSLModePrefer     SSLMode = "prefer"      // clear text if TLS fails
	SSLModeRequire    SSLMode = "require"     // TLS; the chain is checked if there is a root certificate
	SSLModeVerifyCA   SSLMode = "verify-ca"   // TLS and a trusted chain
	SSLModeVerifyFull SSLMode = "verify-full" // TLS, a trusted chain and the right name
)

// SSLNegotiation is a value of sslnegotiation.
type SSLNegotiation string

// The values of sslnegotiation. The default is SSLNegotiationPostgres.
const (
	SSLNegotiationPostgres SSLNegotiation = "postgres" // ask the server first
	SSLNegotiationDirect   SSLNegotiation = "direct"   // start TLS at once; needs PostgreSQL 17
)

// SSLProtocolVersion is a version of TLS.
type SSLProtocolVersion string

// The values of ssl_min_protocol_version and ssl_max_protocol_version.
const (
	SSLProtocolVersionTLS10 SSLProtocolVersion = "TLSv1.0"
	SSLProtocolVersionTLS11 SSLProtocolVersion = "TLSv1.1"
	SSLProtocolVersionTLS12 SSLProtocolVersion = "TLSv1.2"
	SSLProtocolVersionTLS13 SSLProtocolVersion = "TLSv1.3"
)

// TargetSessionAttrs says which kind of session is acceptable.
type TargetSessionAttrs string

// The values of target_session_attrs. The default is TargetSessionAttrsAny.
const (
	TargetSessionAttrsAny           TargetSessionAttrs = "any"
	TargetSessionAttrsReadWrite     TargetSessionAttrs = "read-write"
	TargetSessionAttrsReadOnly      TargetSessionAttrs = "read-only"
	TargetSessionAttrsPrimary       TargetSessionAttrs = "primary"
	TargetSessionAttrsStandby       TargetSessionAttrs = "standby"
	TargetSessionAttrsPreferStandby TargetSessionAttrs = "prefer-standby"
)

// LoadBalanceHosts says in which order hosts are tried.
type LoadBalanceHosts string

// The values of load_balance_hosts. The default is LoadBalanceHostsDisable.
const (
	LoadBalanceHostsDisable LoadBalanceHosts = "disable" // as listed
	LoadBalanceHostsRandom  LoadBalanceHosts = "random"
)

// ProtocolVersion is a version of the wire protocol.
type ProtocolVersion string

// The values of min_protocol_version and max_protocol_version. The default is
// ProtocolVersion30.
const (
	ProtocolVersion30     ProtocolVersion = "3.0"
	ProtocolVersion32     ProtocolVersion = "3.2" // needs PostgreSQL 18
	ProtocolVersionLatest ProtocolVersion = "latest"
)
