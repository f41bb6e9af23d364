package channel

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/base/text"
)

// Limits of --call. The caller library has the same, in trampolines/call/call.h.
const (
	MaxCalls, MaxArguments = 32, 12
	MaxCallText            = 2048
)

// Call is one that each run makes.
type Call struct {
	Text     string   `json:"text"`     // as the user gave it
	Function string   `json:"function"` // the same
	Args     []string `json:"args"`     // as the caller library reads them
	// Guarded has it left out if its first argument is 0: that is the result of a call which may refuse the input.
	Guarded bool `json:"guarded,omitempty"`
	// Named says that the user has given its result a name, so it has one.
	Named bool `json:"named,omitempty"`

	// These say where the function is, once the call is bound. Module is "" for one that was not rewritten.
	Module string   `json:"module,omitempty"`
	Addr   cfg.Addr `json:"addr,omitempty"`
	// Place is the same for the caller library: by name if the function is exported, so that it holds for other builds too.
	Place string `json:"place"`
}

var (
	inputWords = []string{"data", "size", "text", "path"}
	assignment = regexp.MustCompile(`^\s*([A-Za-z_]\w*)\s*=\s*`)
	bareWord   = regexp.MustCompile(`^[-+]?\w+`)
)

// ParseCalls reads the texts of --call.
func ParseCalls(texts []string) ([]Call, error) {
	if len(texts) > MaxCalls {
		return nil, fmt.Errorf("%d calls are more than the limit of %d; give fewer", len(texts), MaxCalls)
	}
	p := &callParser{results: map[string]int{}}
	for _, text := range texts {
		if err := p.parse(text); err != nil {
			return nil, err
		}
	}
	if len(texts) > 0 && !slices.Contains(p.seesInput, true) {
		return nil, errors.New("no --call takes the input; give one of them data and size, text, or path")
	}
	return p.calls, nil
}

type callParser struct {
	calls     []Call
	results   map[string]int // the index of the call, by the name of its result
	seesInput []bool         // by call

	text, rest string // of the call at hand
}

// Mistake is an error that points at a place in a call's text.
func Mistake(call string, at int, format string, args ...any) error {
	column := utf8.RuneCountInString(text.Safe(call[:at]))
	return fmt.Errorf("--call %s\n  %s\n  %s^", fmt.Sprintf(format, args...), text.Safe(call), strings.Repeat(" ", column))
}

func (p *callParser) fail(format string, args ...any) error {
	return Mistake(p.text, len(p.text)-len(p.rest), format, args...)
}

// take skips a token and the spaces after it, if that comes next.
func (p *callParser) take(token string) bool {
	rest, found := strings.CutPrefix(p.rest, token)
	p.rest = strings.TrimLeft(rest, " \t\r\n")
	return found
}

func (p *callParser) parse(text string) error {
	if len(text) > MaxCallText {
		return fmt.Errorf("a --call has %d bytes, which is more than the limit of %d; shorten it", len(text), MaxCallText)
	}
	p.text, p.rest = text, text
	p.take("")
	name := ""
	if match := assignment.FindStringSubmatch(p.rest); match != nil {
		name = match[1]
		if name == "out" || slices.Contains(inputWords, name) {
			return p.fail("names its result %s, which is taken; choose another name", name)
		}
		p.take(match[0])
	}
	function, _, hasList := strings.Cut(p.rest, "(")
	if strings.TrimSpace(function) == "" {
		return p.fail("has no function; write the likes of 'parse(data, size)'")
	}
	p.take(function)
	if !hasList {
		return p.fail("has no arguments; put them in brackets, as in 'parse(data, size)'")
	}
	call := Call{Text: text, Function: strings.TrimSpace(function), Named: name != ""}
	p.seesInput = append(p.seesInput, false)
	if err := p.arguments(&call); err != nil {
		return err
	}
	p.take(";")
	if p.rest != "" {
		return p.fail("goes on after its closing bracket; give each call a --call of its own")
	}
	p.results[name] = len(p.calls)
	p.calls = append(p.calls, call)
	return nil
}

func (p *callParser) arguments(call *Call) error {
	p.take("(")
	for !p.take(")") {
		switch {
		case p.rest == "":
			return p.fail("lacks its closing bracket")
		case len(call.Args) > 0 && !p.take(","):
			return p.fail("needs a comma or a closing bracket here")
		case len(call.Args) == MaxArguments:
			return p.fail("has more than %d arguments", MaxArguments)
		}
		arg, err := p.argument(call)
		if err != nil {
			return err
		}
		call.Args = append(call.Args, arg)
	}
	return nil
}

func (p *callParser) argument(call *Call) (string, error) {
	if strings.HasPrefix(p.rest, `"`) || strings.HasPrefix(p.rest, "'") {
		return p.quoted()
	}
	word, seesInput := bareWord.FindString(p.rest), &p.seesInput[len(p.calls)]
	arg := word
	if earlier, isResult := p.results[word]; isResult && word != "" {
		arg = fmt.Sprint("#", earlier)
		*seesInput = *seesInput || p.seesInput[earlier]
		call.Guarded = call.Guarded || len(call.Args) == 0 && p.seesInput[earlier]
	} else if number, isNumber := parseNumber(word); isNumber {
		arg = fmt.Sprintf("%#x", number)
	} else if slices.Contains(inputWords, word) {
		*seesInput = true
	} else if word != "out" {
		return "", p.fail("takes data, size, text, path, out, a whole number, a quoted string or an earlier result's name here")
	}
	p.take(word)
	return arg, nil
}

func parseNumber(word string) (uint64, bool) {
	if signed, err := strconv.ParseInt(word, 0, 64); err == nil {
		return uint64(signed), true
	}
	number, err := strconv.ParseUint(word, 0, 64)
	return number, err == nil || word == "NULL"
}

// quoted reads a string with the escapes of C.
func (p *callParser) quoted() (string, error) {
	opening, quote := p.rest, p.rest[0]
	var bytes []byte
	for p.rest = p.rest[1:]; !strings.HasPrefix(p.rest, string(quote)); {
		if p.rest == "" {
			p.rest = opening
			return "", p.fail("has a string that is never closed")
		}
		value, isWide, tail, err := strconv.UnquoteChar(p.rest, quote)
		if rest, isZero := strings.CutPrefix(p.rest, `\0`); err != nil && isZero {
			value, tail, err = 0, rest, nil
		}
		switch {
		case err != nil:
			return "", p.fail(`has an unknown escape; write a backslash as \\, and a byte as \xff`)
		case isWide:
			bytes = utf8.AppendRune(bytes, value)
		default:
			bytes = append(bytes, byte(value))
		}
		p.rest = tail
	}
	p.take(string(quote))
	return "=" + escaped(string(bytes)), nil
}

// escaped leaves none of the marks that divide a plan.
func escaped(word string) string { return strings.ReplaceAll(url.QueryEscape(word), "+", "%20") }

// Plan returns bound calls as the caller library reads them. trampolines/call/plan.c has the grammar.
func Plan(calls []Call) string {
	var steps []string
	for _, c := range calls {
		words := append([]string{c.Place}, c.Args...)
		if c.Named {
			words[0] = "=" + words[0]
		}
		if c.Guarded {
			words[0] = "?" + words[0]
		}
		steps = append(steps, strings.Join(words, " "))
	}
	return strings.Join(steps, ";")
}
