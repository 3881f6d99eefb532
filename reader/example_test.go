package reader_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/objstore/web"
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

func ExampleOpenWith() {
	ctx := context.Background()
	from, err := web.New("https://cdn.example.com/published/ads", web.Settings{})
	if err != nil {
		log.Fatal(err)
	}
	r, err := reader.OpenWith(ctx, from, reader.Options{
		Shard: 2, Shards: 8,
		CacheDir:    "/var/cache/search/ads",
		Name:        "search-17",
		Acknowledge: reader.AckAPI("http://roster:8080", "ads", os.Getenv("ROSTER_TOKEN")),
		OnChange:    func(c reader.Change) { log.Printf("item %d: -%d +%d", c.Item, len(c.Removed), len(c.Added)) },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	r.Follow(ctx, time.Second, nil)
}

func ExampleOpenLazy() {
	ctx := context.Background()
	l, err := reader.OpenLazy(ctx, objstore.Dir("roster-data/out/default"), reader.Options{CacheBytes: 256 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()
	go l.Follow(ctx, time.Second, nil)

	fmt.Println(l.Contains(ctx, 10000085478, roster.DefaultDim, 900000))
}
