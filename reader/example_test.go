package reader_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/reader"
)

func Example() {
	ctx := context.Background()
	r, err := reader.Open(ctx, "roster-data/out/default")
	if err != nil {
		log.Fatal(err)
	}
	go r.Follow(ctx, time.Second, func(v *reader.Version, err error) {
		log.Printf("serving version %d; error: %v", v.Number(), err)
	})

	skus := r.Current().Lookup(10000085478, roster.DefaultDim)
	fmt.Println(skus.Count(), skus.Contains(900000))
}
