package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// oldestVersion is the oldest major version that the project supports.
const oldestVersion = 13

// usualBinDirs are the places where packagers put the server, as globs.
var usualBinDirs = []string{
	"/usr/lib/postgresql/*/bin",                          // Debian, Ubuntu
	"/usr/pgsql-*/bin",                                   // RHEL, Fedora
	"/usr/libexec/postgresql*",                           // Alpine
	"/opt/homebrew/opt/postgresql*/bin",                  // Homebrew on Apple silicon
	"/usr/local/opt/postgresql*/bin",                     // Homebrew on Intel
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",     // Homebrew on Linux
	"/Applications/Postgres.app/Contents/Versions/*/bin", // Postgres.app
	"/usr/local/pgsql/bin",                               // built from source
}

// Installation is one set of server binaries.
type Installation struct {
	BinDir  string
	Version int // major version
}

// Bin returns the path of one of the installation's programs, such as "psql".
func (in Installation) Bin(name string) string { return filepath.Join(in.BinDir, name) }

// Find returns the installation in PG_BINDIR or, when that is unset, the
// newest one in the project's .tools folder, on the PATH or in a usual folder.
func Find() (Installation, error) {
	if dir := os.Getenv("PG_BINDIR"); dir != "" {
		in, err := inspect(dir)
		if err != nil {
			return in, fmt.Errorf("PG_BINDIR=%s: %w; point it at the folder that holds postgres and initdb, or unset it", dir, err)
		}
		return in, nil
	}
	var newest Installation
	for _, dir := range candidateBinDirs() {
		if in, err := inspect(dir); err == nil && in.Version > newest.Version {
			newest = in
		}
	}
	if newest.Version == 0 {
		return newest, fmt.Errorf("no PostgreSQL server (%d or later) found: run `make tools` in the checkout, "+
			"`sudo apt-get install postgresql` or `brew install postgresql@18`, "+
			"or set PG_BINDIR to the folder that holds postgres and initdb", oldestVersion)
	}
	return newest, nil
}

// FindVersion returns an installation of one major version.
func FindVersion(major int) (Installation, error) {
	for _, dir := range append(filepath.SplitList(os.Getenv("PG_BINDIR")), candidateBinDirs()...) {
		if in, err := inspect(dir); err == nil && in.Version == major {
			return in, nil
		}
	}
	return Installation{}, fmt.Errorf("no PostgreSQL %d found: run `scripts/tool postgres %[1]d` in the checkout, or put its bin folder on the PATH", major)
}

// FindExtension returns an installation that has an extension, such as "vector".
func FindExtension(name string) (Installation, error) {
	for _, dir := range slices.Concat(filepath.SplitList(os.Getenv("PG_BINDIR")), toolDirs("pg"+name), candidateBinDirs()) {
		in, err := inspect(dir)
		if err != nil {
			continue
		}
		share, err := exec.Command(in.Bin("pg_config"), "--sharedir").Output()
		if err != nil {
			continue
		}
		if _, err := os.Stat(filepath.Join(strings.TrimSpace(string(share)), "extension", name+".control")); err == nil {
			return in, nil
		}
	}
	return Installation{}, fmt.Errorf("no PostgreSQL server with the extension %s found: run `scripts/tool pg%[1]s` in the checkout", name)
}

func candidateBinDirs() []string {
	dirs := toolDirs("postgres-*")
	dirs = append(dirs, filepath.SplitList(os.Getenv("PATH"))...)
	for _, pattern := range usualBinDirs {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		dirs = append(dirs, matches...)
	}
	return dirs
}

// toolDirs lists the bin folders of matching installs in the nearest .tools
// folder at or above the working directory, which for a test is its package.
func toolDirs(pattern string) []string {
	dir, err := os.Getwd()
	if err != nil {
		return nil
	}
	for {
		if entries, err := os.ReadDir(filepath.Join(dir, ".tools")); err == nil {
			var found []string
			for _, e := range entries {
				if ok, _ := filepath.Match(pattern, e.Name()); ok {
					found = append(found, filepath.Join(dir, ".tools", e.Name(), "bin"))
				}
			}
			return found
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return nil
		}
		dir = parent
	}
}

var versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

func inspect(dir string) (Installation, error) {
	// Links are resolved because the server's user may be unable to walk
	// through the folder that holds them, and because the other programs
	// sit beside the real file.
	postgres, err := realPath(filepath.Join(dir, "postgres"))
	if err != nil {
		return Installation{}, err
	}
	in := Installation{BinDir: filepath.Dir(postgres)}
	for _, name := range []string{"initdb", "psql"} {
		if _, err := os.Stat(in.Bin(name)); err != nil {
			return Installation{}, err
		}
	}
	out, err := exec.Command(postgres, "--version").Output()
	if err != nil {
		return Installation{}, fmt.Errorf("postgres --version: %w", err)
	}
	if m := versionPattern.FindSubmatch(out); m != nil {
		in.Version, _ = strconv.Atoi(string(m[1])) // 0, and so refused, if out of range
	}
	if in.Version < oldestVersion {
		return Installation{}, fmt.Errorf("need PostgreSQL %d or later, found %q", oldestVersion, out)
	}
	return in, nil
}

// FindProgram returns the path of a program such as pgbouncer or krb5kdc. It
// looks on the PATH, in .tools, and in the sbin folders that an ordinary
// user's PATH lacks.
func FindProgram(name string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return realPath(path)
	}
	var dirs []string
	for _, bin := range toolDirs("*") {
		dirs = append(dirs, bin, filepath.Join(filepath.Dir(bin), "sbin"))
	}
	dirs = append(dirs, "/usr/sbin", "/usr/local/sbin",
		"/opt/homebrew/opt/krb5/bin", "/opt/homebrew/opt/krb5/sbin", "/usr/local/opt/krb5/bin", "/usr/local/opt/krb5/sbin")
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return realPath(path)
		}
	}
	return "", fmt.Errorf("%s is not installed: run `make tools` in the checkout, or put it on the PATH", name)
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
