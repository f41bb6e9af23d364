package rewriter_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/rewriter"
)

func ExampleRewrite() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)

	report, err := rewriter.Rewrite(context.Background(), rewriter.Options{
		Program: "../examples/demo/records",
		Output:  filepath.Join(folder, "records.sieve"),
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, m := range report.Modules {
		fmt.Printf("%s -> %s, with %d functions left out\n", m.Name, filepath.Base(m.Output), len(m.Left))
	}
	// Output: records -> records.sieve, with 0 functions left out
}

func ExampleLoadGraph() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	options := rewriter.Options{Program: "../examples/demo/records", Output: filepath.Join(folder, "records.sieve")}
	if _, err := rewriter.Rewrite(context.Background(), options); err != nil {
		log.Fatal(err)
	}

	graph, err := rewriter.LoadGraph(options.Output)
	if err != nil {
		log.Fatal(err)
	}
	// Ask what can run before the first block of main.
	program := graph.Modules[0]
	analysis := graph.Analyze([]cfg.Target{{Node: graph.Node(0, program.Main)}}, cfg.ObservedView)
	fmt.Println("reachable:", analysis.Reachable)
	fmt.Println("a constructor is allowed:", analysis.Allowed(graph.Node(0, program.Early[0])))
	fmt.Println("a destructor is allowed:", analysis.Allowed(graph.Node(0, program.Late[0])))
	// Output:
	// reachable: true
	// a constructor is allowed: true
	// a destructor is allowed: false
}
