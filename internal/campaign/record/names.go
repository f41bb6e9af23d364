package record

import (
	"reflect"
	"strings"
	"unicode/utf8"
)

// JSON holds only Unicode, but a path or an argument is any bytes. So a byte that is not UTF-8 is stored as the
// character byteBase plus that byte, from the last plane for private use.
const byteBase = 0x10fe00

func standsForByte(r rune) bool { return r >= byteBase+utf8.RuneSelf && r <= byteBase+0xff }

func escapeBytes(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 || standsForByte(r) {
			r, size = byteBase+rune(text[0]), 1
		}
		out.WriteRune(r)
		text = text[size:]
	}
	return out.String()
}

func unescapeBytes(text string) string {
	var out strings.Builder
	for _, r := range text {
		if standsForByte(r) {
			out.WriteByte(byte(r - byteBase))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// withStrings returns a copy of a value in which every string that JSON would hold is changed.
func withStrings(v reflect.Value, change func(string) string) reflect.Value {
	changed := reflect.New(v.Type()).Elem()
	changed.Set(v)
	changeStrings(changed, change)
	return changed
}

// changeStrings changes v, but nothing that it shares with others.
func changeStrings(v reflect.Value, change func(string) string) {
	if v.Kind() == reflect.Struct {
		for i := range v.NumField() {
			changeStrings(v.Field(i), change)
		}
		return
	}
	if !v.CanSet() || v.IsZero() {
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(change(v.String()))
	case reflect.Pointer:
		v.Set(withStrings(v.Elem(), change).Addr())
	case reflect.Interface:
		v.Set(withStrings(v.Elem(), change))
	case reflect.Slice:
		changed := reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v)
		for i := range changed.Len() {
			changeStrings(changed.Index(i), change)
		}
		v.Set(changed)
	case reflect.Map:
		changed := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			changed.SetMapIndex(withStrings(key, change), withStrings(value, change))
		}
		v.Set(changed)
	}
}
