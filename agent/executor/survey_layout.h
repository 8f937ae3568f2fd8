// What the survey kernel and its host code agree on.
#pragma once

#define SURVEY_THREADS 256
#define SURVEY_WORDS_PER_THREAD 64

typedef struct {
  unsigned long long sums[SURVEY_THREADS][2];  // one pair would make every thread queue for it
  unsigned long long stray_pointer;
} SurveyFindings;

typedef struct {
  unsigned long long start, key[2], findings;
  unsigned long long ranges, range_count, lowest, highest;
} SurveyOrder;
