/* Runs a graph over and over through ONNX Runtime's C API, on one thread. */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>

static const OrtApi *api(void) {
    return OrtGetApiBase()->GetApi(ORT_API_VERSION);
}

static void must(OrtStatus *status) {
    if (status) {
        (void)fprintf(stderr, "%s\n", api()->GetErrorMessage(status));
        abort();
    }
}

OrtSession *open_session(const void *model, size_t size) {
    OrtEnv *environment = NULL;
    OrtSessionOptions *options = NULL;
    OrtSession *session = NULL;
    must(api()->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "peer", &environment));
    must(api()->DisableTelemetryEvents(environment));
    must(api()->CreateSessionOptions(&options));
    must(api()->SetIntraOpNumThreads(options, 1));
    must(api()->SetInterOpNumThreads(options, 1));
    must(api()->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_ALL));
    must(api()->CreateSessionFromArray(environment, model, size, options, &session));
    return session;
}

OrtValue *wrap_tensor(void *data, size_t bytes, const int64_t *shape, size_t rank, int type) {
    OrtMemoryInfo *memory = NULL;
    OrtValue *tensor = NULL;
    must(api()->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    must(api()->CreateTensorWithDataAsOrtValue(memory, data, bytes, shape, rank,
                                               (ONNXTensorElementDataType)type, &tensor));
    return tensor;
}

/* The first run allocates the outputs, and later ones write to the same memory. */
void run_steps(OrtSession *session, const char *const *input_names, const OrtValue *const *inputs,
               size_t input_count, const char *const *output_names, OrtValue **outputs,
               size_t output_count, size_t steps) {
    for (size_t step = 0; step < steps; step++) {
        must(api()->Run(session, NULL, input_names, inputs, input_count, output_names, output_count,
                        outputs));
    }
}
