// The engines that this core can run. A layer's P::engine says which of them it uses.
#pragma once

#include "portable.h"

#if defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
#include "dsp.h"
#endif

#if defined(__ARM_FEATURE_MVE)
#include "helium.h"
#include "helium_wide.h"
#endif
