package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/sieverw/sieverw/internal/base/parallel"
)

func faultyStep() error { panic("lost \x1b[31mindex") }

func TestPanicIsShownAsOurBug(t *testing.T) {
	for where, action := range map[string]cli.ActionFunc{
		"in the command": func(*cli.Context) error { return faultyStep() },
		"in parallel work": func(*cli.Context) error {
			parallel.Each(4, func(*struct{}, int) { _ = faultyStep() })
			return nil
		},
		"in a worker": func(*cli.Context) error {
			ended := make(chan error)
			go func() { ended <- parallel.Catch(faultyStep) }()
			return fmt.Errorf("worker 1: %w", <-ended)
		},
	} {
		var said strings.Builder
		code := run(t.Context(), &cli.App{Action: action}, []string{"sieverw"}, &said)
		want := regexp.MustCompile(`(?s)^sieverw: internal error: lost \\x1b\[31mindex\nThis is a bug in sieverw.*faultyStep`)
		if code != exitError || !want.MatchString(said.String()) || strings.Contains(said.String(), "damaged") {
			t.Errorf("a panic %s gave exit %d and:\n%s", where, code, &said)
		}
	}
}
