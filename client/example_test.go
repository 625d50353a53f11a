package client_test

import (
	"context"
	"fmt"
	"os"

	"github.com/culvert-sync/culvert/client"
)

func Example() {
	url, stop := startServer() // or client.DefaultServer, with `culvert server` running
	defer stop()

	c, err := client.New(url, client.Options{Token: os.Getenv("CULVERT_TOKEN")})
	if err != nil {
		panic(err)
	}
	ctx := context.Background()
	job, err := c.Submit(ctx, client.Submission{
		Text: `env { job.name = demo }
			source { FakeSource { row.num = ${rows}, schema { fields { id = int } } } }
			sink { Console {} }`,
		Variables: map[string]string{"rows": "3"},
	})
	if err != nil {
		panic(err)
	}
	if job, err = c.Wait(ctx, job.ID); err != nil {
		panic(err)
	}
	fmt.Println(job.Name, job.State)
	for _, count := range job.Counts {
		fmt.Println(count.Vertex, count.Rows)
	}
	// Output:
	// demo FINISHED
	// Source[0]-FakeSource 3
	// Sink[0]-Console 3
}
