package llvm

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sieverw/sieverw/cfg"
)

const sample = `a.c:1: warning: call @f(
define internal i32 @main(i32 noundef %0) #0 {
  call void @llvm.lifetime.start.p0i8(i64 32, i8* %5)
  %2 = tail call dereferenceable(8) %struct.s* (i8*, ...) @first(i8* %1, void ()* @taken)
  switch i32 %0, label %5 [
    i32 1, label %3
  ]

3:                ; preds = %1
  invoke void %4()
          to label %5 unwind label %6

5:
  ret i32 0

6:
  unreachable
}
`

func TestParse(t *testing.T) {
	want := []Function{{"main", []Block{{[]int{1}, cfg.Call, "first"}, {Succs: []int{3, 2}},
		{[]int{3, 4}, cfg.CallIndirect, ""}, {}, {}}}}
	if diff := cmp.Diff(want, Parse(sample)); diff != "" {
		t.Error(diff)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, output string) {
		for _, function := range Parse(output) {
			for _, b := range function.Blocks {
				for _, to := range b.Succs {
					if to >= len(function.Blocks) {
						t.Errorf("%s has no block %d", function.Name, to)
					}
				}
			}
		}
	})
}
