// The readings that are numbers. Their names are those of gpupool_agent/readings.py.
#include <stdio.h>

#include "questions.h"

#define NUMBER(call, type, reading)                     \
  nvmlReturn_t call(nvmlDevice_t device, type *value) { \
    long long number;                                   \
    TRY(read_numbers(device, reading, &number, 1));     \
    REQUIRE(value);                                     \
    *value = number;                                    \
    return NVML_SUCCESS;                                \
  }

#define PAIR(call, type, reading)                                     \
  nvmlReturn_t call(nvmlDevice_t device, type *first, type *second) { \
    long long numbers[2];                                             \
    TRY(read_numbers(device, reading, numbers, 2));                   \
    REQUIRE(first && second);                                         \
    *first = numbers[0];                                              \
    *second = numbers[1];                                             \
    return NVML_SUCCESS;                                              \
  }

// One of several readings, such as `clock.2`.
#define CHOICE(call, type, count, reading)                               \
  nvmlReturn_t call(nvmlDevice_t device, type choice, unsigned *value) { \
    char name[64];                                                       \
    long long number;                                                    \
    TRY(check_started());                                                \
    REQUIRE(value);                                                      \
    if (choice >= count) return NVML_ERROR_NOT_SUPPORTED;                \
    snprintf(name, sizeof name, reading ".%u", choice);                  \
    TRY(read_numbers(device, name, &number, 1));                         \
    *value = number;                                                     \
    return NVML_SUCCESS;                                                 \
  }

NUMBER(nvmlDeviceGetBrand, nvmlBrandType_t, "brand")
NUMBER(nvmlDeviceGetArchitecture, nvmlDeviceArchitecture_t, "architecture")
PAIR(nvmlDeviceGetCudaComputeCapability, int, "compute_capability")
NUMBER(nvmlDeviceGetNumGpuCores, unsigned, "cores")
NUMBER(nvmlDeviceGetMemoryBusWidth, unsigned, "bus_width")
PAIR(nvmlDeviceGetEncoderUtilization, unsigned, "encoder_load")
PAIR(nvmlDeviceGetDecoderUtilization, unsigned, "decoder_load")
CHOICE(nvmlDeviceGetTemperature, nvmlTemperatureSensors_t, NVML_TEMPERATURE_COUNT, "temperature")
CHOICE(nvmlDeviceGetTemperatureThreshold, nvmlTemperatureThresholds_t, NVML_TEMPERATURE_THRESHOLD_COUNT,
       "temperature_threshold")
NUMBER(nvmlDeviceGetFanSpeed, unsigned, "fan")
NUMBER(nvmlDeviceGetPowerUsage, unsigned, "power")
NUMBER(nvmlDeviceGetTotalEnergyConsumption, unsigned long long, "energy")
NUMBER(nvmlDeviceGetPowerManagementLimit, unsigned, "power_limit")
NUMBER(nvmlDeviceGetEnforcedPowerLimit, unsigned, "enforced_power_limit")
NUMBER(nvmlDeviceGetPowerManagementDefaultLimit, unsigned, "default_power_limit")
PAIR(nvmlDeviceGetPowerManagementLimitConstraints, unsigned, "power_limit_range")
NUMBER(nvmlDeviceGetPerformanceState, nvmlPstates_t, "performance_state")
NUMBER(nvmlDeviceGetPowerState, nvmlPstates_t, "performance_state")
CHOICE(nvmlDeviceGetClockInfo, nvmlClockType_t, NVML_CLOCK_COUNT, "clock")
CHOICE(nvmlDeviceGetMaxClockInfo, nvmlClockType_t, NVML_CLOCK_COUNT, "max_clock")
NUMBER(nvmlDeviceGetCurrentClocksEventReasons, unsigned long long, "clock_events")
NUMBER(nvmlDeviceGetCurrentClocksThrottleReasons, unsigned long long, "clock_events")
NUMBER(nvmlDeviceGetComputeMode, nvmlComputeMode_t, "compute_mode")
NUMBER(nvmlDeviceGetPersistenceMode, nvmlEnableState_t, "persistence_mode")
NUMBER(nvmlDeviceGetDisplayActive, nvmlEnableState_t, "display_active")
NUMBER(nvmlDeviceGetDisplayMode, nvmlEnableState_t, "display_mode")
PAIR(nvmlDeviceGetEccMode, nvmlEnableState_t, "ecc_mode")
NUMBER(nvmlDeviceGetCurrPcieLinkGeneration, unsigned, "link_generation")
NUMBER(nvmlDeviceGetMaxPcieLinkGeneration, unsigned, "max_link_generation")
NUMBER(nvmlDeviceGetCurrPcieLinkWidth, unsigned, "link_width")
NUMBER(nvmlDeviceGetMaxPcieLinkWidth, unsigned, "max_link_width")

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t *reading) {
  TRY(check_started());
  REQUIRE(reading);
  if (reading->version != STRUCT_VERSION(*reading, 1)) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  return nvmlDeviceGetTemperature(device, reading->sensorType, (unsigned *)&reading->temperature);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
  long long percents[2];
  TRY(read_numbers(device, "load", percents, 2));
  REQUIRE(rates);
  *rates = (nvmlUtilization_t){.gpu = percents[0], .memory = percents[1]};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t counter, unsigned long long *count) {
  char name[64];
  TRY(check_started());
  REQUIRE(type < NVML_MEMORY_ERROR_TYPE_COUNT && counter < NVML_ECC_COUNTER_TYPE_COUNT && count);
  snprintf(name, sizeof name, "ecc_errors.%u.%u", type, counter);
  return read_numbers(device, name, (long long *)count, 1);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
  long long bytes[4];
  TRY(read_numbers(device, "memory", bytes, 4));
  REQUIRE(memory);
  if (memory->version != STRUCT_VERSION(*memory, 2)) return NVML_ERROR_FUNCTION_NOT_FOUND;
  *memory = (nvmlMemory_v2_t){memory->version, .total = bytes[0], .reserved = bytes[1], .used = bytes[2],
                              .free = bytes[3]};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
  nvmlMemory_v2_t parts = {.version = STRUCT_VERSION(parts, 2)};
  TRY(nvmlDeviceGetMemoryInfo_v2(device, &parts));
  REQUIRE(memory);
  *memory = (nvmlMemory_t){.total = parts.total, .free = parts.free, .used = parts.reserved + parts.used};
  return NVML_SUCCESS;
}
