package apps

import (
	"database/sql"
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/golang-migrate/migrate/v4"
	migratepg "github.com/golang-migrate/migrate/v4/database/postgres"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/lib/pq/pqerror"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/pqwire/pqwire"
	"github.com/pqwire/pqwire/compat/apps/store"
	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestMain(m *testing.M) {
	// GORM's statement cache has a goroutine that cannot be stopped.
	pgtest.Main(m, goleak.IgnoreTopFunction("gorm.io/gorm/internal/lru.NewLRU[...].func1"))
}

// underBothDrivers gives each run an empty database.
func underBothDrivers(t *testing.T, run func(t *testing.T, name string, db *sql.DB)) {
	for _, name := range []string{"postgres", "pqwire"} {
		t.Run(name, func(t *testing.T) {
			db, err := sql.Open(name, pgtest.Database(t, ""))
			require.NoError(t, err)
			defer db.Close()
			// The real lib/pq would fail this.
			require.NoError(t, pqwire.WithConn(t.Context(), db, func(c *conn.Conn) error { return c.Ping(t.Context()) }))
			run(t, name, db)
		})
	}
}

func TestSqlx(t *testing.T) {
	sqlx.BindDriver("pqwire", sqlx.DOLLAR)
	underBothDrivers(t, func(t *testing.T, name string, raw *sql.DB) {
		type person struct {
			Name string
			Tags pq.StringArray
			Age  *int
		}
		db, age := sqlx.NewDb(raw, name), 30
		db.MustExec(`CREATE TABLE people (name text, tags text[], age int)`)
		want := []person{{"a", pq.StringArray{`x"\`}, &age}, {"b", nil, nil}}
		tx := db.MustBegin()
		_, err := tx.NamedExec(`INSERT INTO people (name, tags, age) VALUES (:name, :tags, :age)`, want)
		require.NoError(t, err)
		require.NoError(t, tx.Commit())

		query, args, err := sqlx.In(`SELECT * FROM people WHERE name IN (?) ORDER BY 1`, []string{"a", "b"})
		require.NoError(t, err)
		var got []person
		require.NoError(t, db.Select(&got, db.Rebind(query), args...))
		assert.Equal(t, want, got)
	})
}

func TestGORM(t *testing.T) {
	type Pet struct {
		ID, OwnerID uint
		Name        string
	}
	type Owner struct {
		gorm.Model
		Name   string         `gorm:"uniqueIndex;size:40"`
		Tags   pq.StringArray `gorm:"type:text[]"`
		Limits map[string]int `gorm:"type:jsonb;serializer:json"`
		Photo  []byte
		Pets   []Pet
	}
	underBothDrivers(t, func(t *testing.T, name string, raw *sql.DB) {
		for _, prepare := range []bool{false, true} {
			db, err := gorm.Open(postgres.New(postgres.Config{DriverName: name, Conn: raw}), &gorm.Config{PrepareStmt: prepare, TranslateError: true, Logger: logger.Discard})
			require.NoError(t, err)
			for range 2 { // the second run inspects what the first made
				require.NoError(t, db.AutoMigrate(&Owner{}, &Pet{}))
			}
			want := Owner{Name: "é", Tags: pq.StringArray{"a b"}, Limits: map[string]int{"n": 1}, Photo: []byte{0, 255}, Pets: []Pet{{Name: "cat"}}}
			require.NoError(t, db.Transaction(func(tx *gorm.DB) error {
				require.NoError(t, tx.Create(&want).Error)
				err := tx.Transaction(func(tx *gorm.DB) error { return tx.Create(&Owner{Name: "é"}).Error })
				assert.ErrorIs(t, err, gorm.ErrDuplicatedKey)
				return nil
			}))
			var got Owner
			require.NoError(t, db.Preload("Pets").First(&got, "name = ?", "é").Error)
			assert.WithinDuration(t, want.CreatedAt, got.CreatedAt, time.Microsecond)
			got.Model = want.Model
			assert.Equal(t, want, got)
			assert.EqualValues(t, 1, db.Delete(&got).RowsAffected)
			require.NoError(t, db.Migrator().DropTable(&Pet{}, &Owner{}))
		}
	})
}

func TestGoose(t *testing.T) {
	underBothDrivers(t, func(t *testing.T, _ string, db *sql.DB) {
		locker, err := lock.NewPostgresSessionLocker()
		require.NoError(t, err)
		provider, err := goose.NewProvider(goose.DialectPostgres, db, os.DirFS("testdata/goose"), goose.WithSessionLocker(locker))
		require.NoError(t, err)
		applied, err := provider.Up(t.Context())
		require.NoError(t, err)
		assert.Len(t, applied, 2)
		var n int
		require.NoError(t, db.QueryRow(`SELECT twice($1)`, 21).Scan(&n))
		assert.Equal(t, 42, n)
		undone, err := provider.DownTo(t.Context(), 0)
		require.NoError(t, err)
		assert.Len(t, undone, 2)
	})
}

func TestGolangMigrate(t *testing.T) {
	db, err := sql.Open("postgres", pgtest.Database(t, ""))
	require.NoError(t, err)
	source, err := iofs.New(os.DirFS("testdata"), "migrate")
	require.NoError(t, err)
	target, err := migratepg.WithInstance(db, &migratepg.Config{})
	require.NoError(t, err)
	m, err := migrate.NewWithInstance("iofs", source, "postgres", target)
	require.NoError(t, err)
	defer m.Close()

	// It finds the place with a type assertion to lib/pq's *Error.
	assert.ErrorContains(t, m.Up(), `column "missing" does not exist (column 8) in line 2`)
	var body string
	require.NoError(t, db.QueryRow(`SELECT body FROM notes`).Scan(&body))
	assert.Equal(t, "a;b", body)
	require.NoError(t, m.Force(1))
	require.NoError(t, m.Down())
	_, err = db.Exec(`TABLE notes`)
	assert.NotNil(t, pq.As(err, pqerror.UndefinedTable))
}

func TestSqlc(t *testing.T) {
	schema, err := os.ReadFile("store/schema.sql")
	require.NoError(t, err)
	underBothDrivers(t, func(t *testing.T, _ string, db *sql.DB) {
		_, err := db.Exec(string(schema))
		require.NoError(t, err)
		prepared, err := store.Prepare(t.Context(), db)
		require.NoError(t, err)
		defer prepared.Close()
		for _, queries := range []*store.Queries{store.New(db), prepared} {
			in := store.AddBookParams{
				Title: "é", Binding: store.BindingCloth, Tags: []string{"a,b"}, Price: "19.990", Facts: json.RawMessage(`{"a": "\n"}`),
				Cover: []byte{0, '\\'}, Printed: sql.NullTime{Time: time.Unix(1e9, 0), Valid: true},
			}
			book, err := queries.AddBook(t.Context(), in)
			require.NoError(t, err)
			assert.True(t, in.Printed.Time.Equal(book.Printed.Time))
			want := store.Book{ID: book.ID, Title: in.Title, Binding: in.Binding, Tags: in.Tags, Price: in.Price, Facts: in.Facts, Cover: in.Cover, Printed: book.Printed}
			books, err := queries.BooksByID(t.Context(), []int64{book.ID, -1})
			require.NoError(t, err)
			assert.Equal(t, []store.Book{want}, books)
			deleted, err := queries.DeleteTagged(t.Context(), in.Tags)
			require.NoError(t, err)
			assert.EqualValues(t, 1, deleted)
		}
	})
}
