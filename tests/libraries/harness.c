// What a user of AFL++ would write for the calls that bench gives to sieverw.
#include <stdlib.h>
#include <unistd.h>

#if defined(webp)
#include "webp/decode.h"
static void run(const unsigned char *data, size_t size) {
  int width, height;
  WebPFree(WebPDecodeRGBA(data, size, &width, &height));
}
#elif defined(expat)
#include "expat.h"
static void run(const unsigned char *data, size_t size) {
  XML_Parser parser = XML_ParserCreate(NULL);
  XML_Parse(parser, (const char *)data, size, 1);
  XML_ParserFree(parser);
}
#else
#include "png.h"
static void run(const unsigned char *data, size_t size) {
  png_image image = {.version = PNG_IMAGE_VERSION};
  png_image_begin_read_from_memory(&image, data, size);
  png_image_free(&image);
}
#endif

__AFL_FUZZ_INIT();

int main(void) {
  __AFL_INIT();
  const unsigned char *data = __AFL_FUZZ_TESTCASE_BUF;
  while (__AFL_LOOP(100000)) run(data, __AFL_FUZZ_TESTCASE_LEN);
}
