/* Moves a graph's inputs into its scratch block, and its outputs out. */
#include "behavior.h"

void ps_feed_shared(const ps_feed *feed, const float *shared) {
    const ps_binding *inputs = PS_TABLE(feed->plan, ps_binding, feed->graph->inputs);
    for (uint32_t i = 0; i < feed->graph->inputs.count; i++) {
        if (inputs[i].place == PS_IN_SHARED) {
            ps_copy_floats(feed->scratch + inputs[i].scratch, shared + inputs[i].offset,
                           inputs[i].count);
        }
    }
}

static float *block_of(const ps_view *view, uint32_t place) {
    if (place == PS_IN_EXTRA) {
        return view->extra;
    }
    return place == PS_IN_ROW || place == PS_IN_ROW_BYTES ? view->row : view->later;
}

static void feed_noise(const ps_feed *feed, const ps_binding *input, uint32_t row, float *values) {
    const uint64_t stream = ps_stream(feed->noise, input->offset);
    const uint64_t first = (uint64_t)(feed->first_row + row) * input->count;
    for (uint32_t i = 0; i < input->count; i++) {
        values[i] = input->place == PS_IN_NORMAL_NOISE ? ps_normal(stream, first + i)
                                                       : ps_uniform(stream, first + i);
    }
}

void ps_feed_row(const ps_feed *feed, uint32_t from, uint32_t to) {
    const ps_binding *input = PS_TABLE(feed->plan, ps_binding, feed->graph->inputs);
    for (const ps_binding *end = input + feed->graph->inputs.count; input < end; input++) {
        if (input->place >= PS_IN_SHARED) {
            continue;
        }
        float *values = feed->scratch + input->scratch + (size_t)to * input->count;
        if (input->place > PS_IN_EXTRA) {
            feed_noise(feed, input, from, values);
            continue;
        }
        const float *source = block_of(feed->views + from, input->place) + input->offset;
        if (input->place == PS_IN_ROW_BYTES || input->place == PS_IN_LATER_BYTES) {
            for (uint32_t i = 0; i < input->count; i++) {
                values[i] = (float)((const uint8_t *)source)[i] * (1.0F / 255);
            }
        } else {
            ps_copy_floats(values, source, input->count);
        }
    }
}

void ps_collect_row(const ps_feed *feed, uint32_t row) {
    const ps_binding *output = PS_TABLE(feed->plan, ps_binding, feed->graph->outputs);
    for (const ps_binding *end = output + feed->graph->outputs.count; output < end; output++) {
        ps_copy_floats(block_of(feed->views + row, output->place) + output->offset,
                       feed->scratch + output->scratch + (size_t)row * output->count,
                       output->count);
    }
}

void ps_run_graph(const ps_behavior *behavior, const ps_graph *graph, const float *state) {
    const ps_blocks blocks = {behavior->scratch, state, NULL};
    const uint32_t *words = PS_TABLE(behavior->plan, uint32_t, graph->program);
    uint64_t cursor = 0;
    while (!ps_run_slice(behavior->kernels, words, &blocks, &cursor)) {
    }
}
