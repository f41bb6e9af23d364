package report

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"html/template"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/base/text"
)

// sample is an input, shown in the page and offered for saving.
type sample struct {
	Name, Dump string
	Size       int64
	Data       []byte // nil if it is not offered
	Fault      string // why it could not be read
}

func readSample(path string) sample {
	const shown, offered = 256, 1 << 20
	s := sample{Name: filepath.Base(path)}
	file, err := os.Open(path)
	if err != nil {
		s.Fault = corpus.Cause(err)
		return s
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, offered))
	if err != nil {
		s.Fault = corpus.Cause(err)
		return s
	}
	s.Size, _ = file.Seek(0, io.SeekEnd)
	s.Dump = hex.Dump(data[:min(len(data), shown)])
	if s.Size <= offered {
		s.Data = data
	}
	return s
}

// sections renders the parts of a page that tell of one input each, for as long as there is room.
type sections struct {
	textRoom, inputRoom int
	withheld            int // inputs that are shown, but not offered for saving
	leftOut             []string
	err                 error
}

func (s *sections) render(name string, subject any, input sample) template.HTML {
	var html strings.Builder
	s.err = cmp.Or(s.err, pageTemplate.ExecuteTemplate(&html, name, map[string]any{"Subject": subject, "Input": input}))
	return template.HTML(html.String())
}

// add renders one section, or returns nothing if not even its text fits.
func (s *sections) add(name string, subject any, path string) template.HTML {
	input := readSample(path)
	bare := input
	bare.Data = nil
	html := s.within(s.render(name, subject, bare))
	if html == "" {
		return ""
	}
	if len(input.Data) > 0 && len(input.Data) < s.inputRoom {
		full := s.render(name, subject, input)
		if cost := len(full) - len(html); cost <= s.inputRoom {
			s.inputRoom -= cost
			return full
		}
		s.inputRoom = len(input.Data) // so that only smaller ones are tried again
	}
	if input.Size > 0 {
		s.withheld++
	}
	return html
}

// addText renders a section that tells of no input, or returns nothing if it does not fit.
func (s *sections) addText(name string, subject any) template.HTML {
	return s.within(s.render(name, subject, sample{}))
}

func (s *sections) within(html template.HTML) template.HTML {
	if len(html) > s.textRoom {
		return ""
	}
	s.textRoom -= len(html)
	return html
}

// list renders a section for each of the first few items, and notes how many it leaves out.
func list[T any](s *sections, name, noun string, items []T, most int, pathOf func(T) string) (rendered []template.HTML) {
	for _, item := range items[:min(len(items), most)] {
		if html := s.add(name, item, pathOf(item)); html != "" {
			rendered = append(rendered, html)
		}
	}
	if missing := len(items) - len(rendered); missing > 0 {
		s.leftOut = append(s.leftOut, fmt.Sprintf("%s of %s %s", text.Number(missing), text.Number(len(items)), noun))
	}
	return rendered
}
