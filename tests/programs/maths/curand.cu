// cuRAND: a sequence that is drawn across moves is the one that a twin drew before them.
// Library: curand
#include <curand.h>

#include "maths.h"

constexpr int COUNT = 5000;

curandGenerator_t generator(curandRngType_t type) {
  curandGenerator_t made;
  CHECK(curandCreateGenerator(&made, type));
  OK(curandSetPseudoRandomGeneratorSeed(made, 1234));
  OK(curandSetGeneratorOffset(made, 8));
  return made;
}

Floats draw(curandGenerator_t from) {
  static float *values = allocate<float>(2 * COUNT);
  OK(curandGenerateUniform(from, values, COUNT));
  OK(curandGenerateNormal(from, values + COUNT, COUNT, 10, 2));
  Floats drawn = take(values, 2 * COUNT);
  double means[2] = {};
  for (int i = 0; i < 2 * COUNT; i++) means[i / COUNT] += drawn[i] / COUNT;
  GIVES(std::abs(means[0] - 0.5) < 0.05 && std::abs(means[1] - 10) < 0.3, true);
  return drawn;
}

struct Sequence {
  const char *name;
  curandGenerator_t source;
  std::vector<Floats> wanted;

  Sequence(const char *name, curandRngType_t type) : name(name), source(generator(type)) {
    curandGenerator_t twin = generator(type);
    for (int round = 0; round < ROUNDS; round++) wanted.push_back(draw(twin));
    GIVES(wanted[0] != wanted[1], true);
    OK(curandDestroyGenerator(twin));
  }
};

void show_tables() {
  curandDirectionVectors32_t *vectors;
  unsigned long long *constants;
  CHECK(curandGetDirectionVectors32(&vectors, CURAND_DIRECTION_VECTORS_32_JOEKUO6));
  CHECK(curandGetScrambleConstants64(&constants));
  // The first dimension is van der Corput's sequence, which halves.
  result<double>("first vectors", {vectors[0], vectors[0] + 32}, {0x1p31, 0x1p30, 0x1p29});
  result<double>("last vectors", {vectors[19999], vectors[19999] + 32}, {0x1p31});
  result<double>("constants", {constants, constants + 20000}, {});
}

int main() {
  show_tables();
  Sequence sequences[] = {{"XORWOW", CURAND_RNG_PSEUDO_XORWOW}, {"Philox", CURAND_RNG_PSEUDO_PHILOX4_32_10}};
  in_rounds([&](int round) {
    for (Sequence &each : sequences) result(each.name, draw(each.source), each.wanted[round - 1]);
  });
  for (Sequence &each : sequences) OK(curandDestroyGenerator(each.source));
  return verdict();
}
