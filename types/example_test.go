package types_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/types"
)

func Example() {
	ctx := context.Background()
	c, err := conn.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	var (
		third  types.Numeric
		period types.Interval
		seats  types.Range[int]
		grid   [][]int
	)
	err = c.QueryRow(ctx, `SELECT 1 / 3.0, $1::interval + '1 month', int4range(1, 5, '[]'), $2::int[]`,
		90*time.Minute, [][]int{{1, 2}, {3, 4}}).Scan(&third, &period, &seats, &grid)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(third, period, seats.Upper.Value, grid)
	// Output: 0.33333333333333333333 P1MT1H30M 6 [[1 2] [3 4]]
}

func ExampleComposite() {
	ctx := context.Background()
	c, err := conn.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	var (
		name  string
		price types.Numeric
	)
	if err := c.QueryRow(ctx, `SELECT ROW('green tea', 3.50)`).Scan(types.Composite{&name, &price}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(name, price)
	// Output: green tea 3.50
}

func ExampleSettings_Decode() {
	settings := types.NewSettings(nil).With("DateStyle", "SQL, DMY")

	var day time.Time
	if err := settings.Decode(types.DateOID, types.Text, []byte("01/02/2024"), &day); err != nil {
		log.Fatal(err)
	}
	var n int
	if err := settings.Decode(types.Int2OID, types.Binary, []byte{1, 0}, &n); err != nil {
		log.Fatal(err)
	}
	fmt.Println(day.Format("2 January 2006"), n)
	// Output: 1 February 2024 256
}
