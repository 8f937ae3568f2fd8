// What the survey kernel and its host code agree on.
#pragma once

// A warp takes a piece.
#define SURVEY_LANES 32
#define PIECES_IN_A_BLOCK 4

typedef struct {
  unsigned char inside, at_end;
} SurveyHit;

typedef struct {
  unsigned long long pieces, piece_count, hashes, key[2];
  unsigned long long targets, target_count, lowest, highest, hits;
} SurveyOrder;
