package conninfo

// keyword describes one of libpq's connection keywords.
type keyword struct {
	env      string // environment variable, if it has one
	fallback string // compiled default, if it has one
	secret   bool
}

const defaultPort = "5432"

var keywords = map[string]keyword{
	"service":                   {env: "PGSERVICE"},
	"user":                      {env: "PGUSER"},
	"password":                  {env: "PGPASSWORD", secret: true},
	"passfile":                  {env: "PGPASSFILE"},
	"channel_binding":           {env: "PGCHANNELBINDING", fallback: "prefer"},
	"connect_timeout":           {env: "PGCONNECT_TIMEOUT"},
	"dbname":                    {env: "PGDATABASE"},
	"host":                      {env: "PGHOST"},
	"hostaddr":                  {env: "PGHOSTADDR"},
	"port":                      {env: "PGPORT", fallback: defaultPort},
	"client_encoding":           {env: "PGCLIENTENCODING"},
	"options":                   {env: "PGOPTIONS"},
	"application_name":          {env: "PGAPPNAME"},
	"fallback_application_name": {},
	"keepalives":                {},
	"keepalives_idle":           {},
	"keepalives_interval":       {},
	"keepalives_count":          {},
	"tcp_user_timeout":          {},
	"sslmode":                   {env: "PGSSLMODE", fallback: "prefer"},
	"sslnegotiation":            {env: "PGSSLNEGOTIATION", fallback: "postgres"},
	"sslcompression":            {env: "PGSSLCOMPRESSION", fallback: "0"},
	"sslcert":                   {env: "PGSSLCERT"},
	"sslkey":                    {env: "PGSSLKEY"},
	"sslcertmode":               {env: "PGSSLCERTMODE", fallback: "allow"},
	"sslpassword":               {secret: true},
	"sslrootcert":               {env: "PGSSLROOTCERT"},
	"sslcrl":                    {env: "PGSSLCRL"},
	"sslcrldir":                 {env: "PGSSLCRLDIR"},
	"sslsni":                    {env: "PGSSLSNI", fallback: "1"},
	"requirepeer":               {env: "PGREQUIREPEER"},
	"require_auth":              {env: "PGREQUIREAUTH"},
	"min_protocol_version":      {env: "PGMINPROTOCOLVERSION"},
	"max_protocol_version":      {env: "PGMAXPROTOCOLVERSION"},
	"ssl_min_protocol_version":  {env: "PGSSLMINPROTOCOLVERSION", fallback: "TLSv1.2"},
	"ssl_max_protocol_version":  {env: "PGSSLMAXPROTOCOLVERSION"},
	"gssencmode":                {env: "PGGSSENCMODE", fallback: "prefer"},
	"krbsrvname":                {env: "PGKRBSRVNAME", fallback: "postgres"},
	"gsslib":                    {env: "PGGSSLIB"},
	"gssdelegation":             {env: "PGGSSDELEGATION", fallback: "0"},
	"replication":               {},
	"target_session_attrs":      {env: "PGTARGETSESSIONATTRS", fallback: "any"},
	"load_balance_hosts":        {env: "PGLOADBALANCEHOSTS", fallback: "disable"},
	"scram_client_key":          {secret: true},
	"scram_server_key":          {secret: true},
	"oauth_issuer":              {},
	"oauth_client_id":           {},
	"oauth_client_secret":       {secret: true},
	"oauth_scope":               {},
	"sslkeylogfile":             {},
}

// driverKeys are pqwire's own settings. Package conn interprets them.
var driverKeys = []string{
	"cancel_grace_period",
	"fastpath",
	"max_message_size",
	"max_scram_iterations",
	"spool_limit",
	"spool_memory",
	"statement_cache_size",
	"statement_mode",
}

// parameterEnv maps run-time parameters to the variables that libpq reads them from.
var parameterEnv = map[string]string{
	"datestyle": "PGDATESTYLE",
	"geqo":      "PGGEQO",
	"timezone":  "PGTZ",
}

// IsKeyword reports whether key is one of libpq's 50 connection keywords. Any
// other key of an [Options] is a setting of the driver, such as statement_mode,
// or a run-time parameter for the server.
func IsKeyword(key string) bool {
	_, ok := keywords[key]
	return ok
}
