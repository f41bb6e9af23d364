// A virtual call can go only to the functions in its own slot.
#include "../cases/case.h"

struct Shape {
  virtual void draw() = 0;
  virtual void save() = 0;
};

KEEP void drawn() { sink++; }
KEEP void saved() { sink--; }

struct Dot : Shape {
  void draw() override { drawn(), sink++; }
  void save() override { sink += 2; }
};

struct Line : Shape {
  void draw() override { sink += 3; }
  void save() override { saved(), sink++; }
};

extern "C" KEEP void call_draw(Shape *s) { s->draw(), sink++; }
extern "C" KEEP void call_save(Shape *s) { s->save(), sink++; }

int main(int argc, char **argv) {
  Dot dot;
  Line line;
  Shape *s = argc > 1 ? (Shape *)&dot : &line;
  call_draw(s);
  call_save(s);
}
