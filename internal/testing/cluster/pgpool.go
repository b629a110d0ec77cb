package cluster

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
)

// Pgpool is a throwaway Pgpool-II in streaming replication mode. It takes the
// superuser's password by SCRAM, and sends every read that it can to the standby.
type Pgpool struct {
	port     int
	password string
	sandbox  *Sandbox
	daemon   *daemon
}

const pgpoolConf = `
backend_clustering_mode = 'streaming_replication'
listen_addresses = '%[1]s'
port = %[2]d
socket_dir = '%[3]s'
pcp_listen_addresses = ''
pcp_socket_dir = '%[3]s'
pid_file_name = '%[3]s/pid'
logdir = '%[3]s'
num_init_children = 16
enable_pool_hba = on
sr_check_period = 0
failover_on_backend_error = off
backend_hostname0 = '%[1]s'
backend_port0 = %[4]d
backend_weight0 = 0
backend_flag0 = 'ALWAYS_PRIMARY|DISALLOW_TO_FAILOVER'
backend_hostname1 = '%[1]s'
backend_port1 = %[5]d
backend_weight1 = 1
backend_flag1 = 'DISALLOW_TO_FAILOVER'
`

// Pgpool starts Pgpool in front of c and its standby. The caller closes it.
func (c *Cluster) Pgpool(standby *Cluster) (*Pgpool, error) {
	program, err := FindProgram("pgpool")
	if err != nil {
		return nil, err
	}
	sandbox, err := NewSandbox()
	if err != nil {
		return nil, err
	}
	p := &Pgpool{password: c.Password, sandbox: sandbox}
	if err := onFreePort(func(port int) (err error) {
		p.port = port
		for name, data := range map[string][]byte{
			"pgpool.conf":   fmt.Appendf(nil, pgpoolConf, Host, port, sandbox.Dir, c.Port, standby.Port),
			"pool_hba.conf": fmt.Appendf(nil, "host all all %s/32 scram-sha-256\n", Host),
			"pool_passwd":   fmt.Appendf(nil, "%s:TEXT%s\n", Superuser, c.Password),
			"pcp.conf":      nil,
		} {
			if err := sandbox.WriteFile(name, data); err != nil {
				return err
			}
		}
		cmd := sandbox.Command(program, "-n", "-f", sandbox.Path("pgpool.conf"), "-F", sandbox.Path("pcp.conf"), "-a", sandbox.Path("pool_hba.conf"))
		p.daemon, err = startDaemon(cmd, sandbox.Path(serverLog),
			func(_ int, log string) bool { return strings.Contains(log, "successfully started") })
		return err
	}); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// DSN is like [Cluster.DSN], through Pgpool.
func (p *Pgpool) DSN() string { return dsn(p.port, p.password) }

// Close stops Pgpool and removes its files. SIGKILL would leave its shared
// memory behind.
func (p *Pgpool) Close() error {
	return errors.Join(p.daemon.stop(syscall.SIGQUIT), p.sandbox.Close())
}
