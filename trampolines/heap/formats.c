// Follows the formats of printf and scanf, to check the memory that their arguments point to.
// It stops at what it does not know, such as numbered arguments, since it could not then tell which argument is next.
#pragma GCC target("sse2") // arguments may be floating-point numbers
#include "wrap.h"

struct format {
  const void *at;
  size_t width; // of a character
};

static wchar_t peek(const struct format *f) { return f->width == 1 ? *(const uint8_t *)f->at : *(const wchar_t *)f->at; }

static wchar_t next(struct format *f) {
  wchar_t c = peek(f);
  if (c) f->at += f->width;
  return c;
}

static bool is_one_of(wchar_t c, const char *set) {
  while (*set && *set != c) set++;
  return *set;
}

// Goes past the next character if it is in the set.
static bool take(struct format *f, const char *set) { return is_one_of(peek(f), set) && next(f); }

static size_t take_number(struct format *f) {
  size_t number = 0;
  while (peek(f) >= '0' && peek(f) <= '9') number = MIN(10 * number, NO_LIMIT) + next(f) - '0';
  return number;
}

// Goes past the next % that starts a conversion, and returns whether there is one.
static bool find_conversion(struct format *f) {
  while (peek(f))
    if (next(f) == '%' && !take(f, "%")) return true;
  return false;
}

// What a conversion's length modifier says.
struct length {
  size_t integer_size;
  bool is_long, is_long_double;
};

static struct length take_length(struct format *f) {
  if (take(f, "h")) return (struct length){.integer_size = take(f, "h") ? sizeof(char) : sizeof(short)};
  if (take(f, "l")) return (struct length){sizeof(long), true, take(f, "l")};
  if (take(f, "Lq")) return (struct length){sizeof(long), false, true};
  return (struct length){.integer_size = take(f, "jzZt") ? sizeof(long) : sizeof(int)};
}

// Reads what comes between the % and the length modifier, and returns the precision.
static size_t take_precision(struct format *f, va_list args) {
  while (take(f, "-+ #0'I")) {}
  if (take(f, "*")) va_arg(args, int);
  take_number(f);
  if (!take(f, ".")) return NO_LIMIT;
  if (!take(f, "*")) return take_number(f);
  int precision = va_arg(args, int);
  return precision < 0 ? NO_LIMIT : (size_t)precision;
}

// A precision counts what is printed. Where that is bytes and the string is wide, as few as a sixth may be read.
static void prints_string(const void *s, bool wide, size_t precision, size_t printed_width) {
  enum { LONGEST_CHARACTER = 6 };
  if (!in_heap(s)) return;
  if (wide) reads_wide(s, printed_width == 1 ? precision / LONGEST_CHARACTER : precision);
  else reads_string(s, precision);
}

// Returns whether the conversion is a known one.
static bool check_printed(struct format *f, va_list args) {
  size_t precision = take_precision(f, args);
  struct length length = take_length(f);
  wchar_t conversion = next(f);
  bool wide = length.is_long || conversion == 'S';
  if (is_one_of(conversion, "diouxXbBcCp")) va_arg(args, long);
  else if (is_one_of(conversion, "aAeEfFgG") && length.is_long_double) va_arg(args, long double);
  else if (is_one_of(conversion, "aAeEfFgG")) va_arg(args, double);
  else if (is_one_of(conversion, "sS")) prints_string(va_arg(args, void *), wide, precision, f->width);
  else if (conversion == 'n') writes(va_arg(args, void *), length.integer_size);
  else return conversion == 'm';
  return true;
}

void checks_printed(const void *format, size_t width, va_list args) {
  if (!format) return;
  if (width == 1) reads_text(format);
  else reads_wide(format, NO_LIMIT);
  struct format f = {format, width};
  va_list rest;
  va_copy(rest, args);
  while (find_conversion(&f) && check_printed(&f, rest)) {}
  va_end(rest);
}

// A ] that comes first is a member of the set.
static void skip_set(struct format *f) {
  take(f, "^");
  take(f, "]");
  while (peek(f) && next(f) != ']') {}
}

static size_t real_size(struct length length) {
  enum { STORED_LONG_DOUBLE = 10 };
  return length.is_long_double ? STORED_LONG_DOUBLE : length.is_long ? sizeof(double) : sizeof(float);
}

// "%a" is left out, as older programs ask by it for a string to be allocated.
void checks_scanned(const char *format, int assigned, va_list args) {
  struct format f = {format, 1};
  while (assigned > 0 && find_conversion(&f)) {
    bool dropped = take(&f, "*");
    take_number(&f);
    struct length length = take_length(&f);
    wchar_t conversion = next(&f);
    if (!is_one_of(conversion, "diouxXeEfgGs[cn")) return;
    if (conversion == '[') skip_set(&f);
    if (dropped) continue;
    void *to = va_arg(args, void *);
    if (is_one_of(conversion, "s[") && length.is_long) wrote_wide(to);
    else if (is_one_of(conversion, "s[")) wrote_string(to);
    else if (is_one_of(conversion, "eEfgG")) writes(to, real_size(length));
    else writes(to, conversion == 'c' ? 1 : length.integer_size);
    if (conversion != 'n') assigned--;
  }
}
