package fuzzer_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/rewriter"
)

func ExampleRun() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	rewritten := filepath.Join(folder, "records.sieve")
	_, err = rewriter.Rewrite(context.Background(), rewriter.Options{Program: "../examples/demo/records", Output: rewritten})
	if err != nil {
		log.Fatal(err)
	}

	out := filepath.Join(folder, "out")
	status, err := fuzzer.Run(context.Background(), fuzzer.Options{
		Command: []string{rewritten, "@@"},
		Folder:  out,
		Seeds:   "../examples/demo/seeds",
		Targets: []string{"string:%u tiles"},
		StopOn:  fuzzer.Crash,
		Runs:    2_000_000,
		Seed:    1,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("reached:", status.Reached)
	for _, name := range corpus.List(out, corpus.Crashes) {
		fmt.Println("a crash with signal", corpus.Field(name, "sig"))
	}
	// Output:
	// reached: true
	// a crash with signal 08
}
