/* Views of pictures of any size, and their values in a batch. */
#include "check.h"

#include "loader/loader.h"

static uint32_t side(void) { return 1 + next_random() % (1u << next_random() % 20); }

static ftr_view any_view(ftr_size size) {
    const bool is_random = next_random() % 2;
    const double least = is_random ? 1.0 / side() : 0;
    const double fraction = is_random ? 1 : (1 + next_random() % 1000) / 1000.0;
    return (ftr_view){size, (ftr_fit)(next_random() % 3), fraction, least, is_random, true, 1, 2};
}

static void test_every_view_lies_within_its_picture(void) {
    for (uint64_t record = 0; record < 200000; record++) {
        const ftr_view view = any_view((ftr_size){side(), side()});
        const ftr_transform transform =
            ftr_view_transform(&view, (ftr_size){side(), side()}, record);
        CHECK(ftr_transform_is_valid(&transform));
        CHECK(transform.canvas.height == view.size.height);
        CHECK(transform.canvas.width == view.size.width);
        const ftr_transform second =
            ftr_following(&transform, (ftr_size){side(), side()}, (ftr_size){side(), side()});
        CHECK(ftr_transform_is_valid(&second));
    }
}

/* The same on every CPU. */
static void test_the_boxes_of_a_seed(void) {
    const ftr_view view = {{224, 224}, FTR_FIT_STRETCH, 1, 0.08, 1, true, 7, 3};
    uint64_t digest = 0;
    for (uint64_t record = 0; record < 10000; record++) {
        const ftr_transform found = ftr_view_transform(&view, (ftr_size){375, 500}, record);
        const double parts[] = {found.crop.top, found.crop.left, found.crop.height,
                                found.crop.width, found.flip};
        for (size_t i = 0; i < 5; i++) digest = digest * 1009 + (uint64_t)parts[i];
    }
    CHECK(digest == 5367843195650006616u);
}

static void test_values_take_their_places(ftr_workspace *workspace) {
    const guarded_memory input = map_guarded(40 * 40 * 4), output = map_guarded(20 * 20 * 4 * 2);
    uint8_t plain[20 * 20 * 4];
    uint16_t levels[4 * 256], value;
    ftr_buffer scratch = {0};
    for (uint16_t i = 0; i < 4 * 256; i++) levels[i] = i;
    for (uint8_t *at = input.start; at < input.end; at++) *at = (uint8_t)next_random();
    for (uint64_t record = 0; record < 2000; record++) {
        const uint32_t channels = (uint32_t[]){1, 3, 4}[record % 3];
        const ftr_size stored = {1 + next_random() % 40, 1 + next_random() % 40};
        const ftr_size size = {1 + next_random() % 20, 1 + next_random() % 20};
        const size_t bytes = stored.height * stored.width * channels;
        const size_t pixels = size.height * size.width;
        ftr_stored_picture picture = {{input.end - bytes, bytes}, stored, record, {0, 0}};
        ftr_loading loading = {any_view(size), size, {NULL, 1, false}, channels, 1600, false};
        CHECK(ftr_load_picture(&loading, &picture, workspace, &scratch, plain).channels);

        loading.layout = (ftr_value_layout){(uint8_t *)levels, 2, next_random() % 2};
        uint8_t *out = output.end - 2 * pixels * channels;
        CHECK(ftr_load_picture(&loading, &picture, workspace, &scratch, out).channels);
        for (size_t i = 0; i < pixels * channels; i++) {
            const size_t channel = i % channels;
            const size_t at = loading.layout.channels_first ? channel * pixels + i / channels : i;
            memcpy(&value, out + 2 * at, 2);
            CHECK(value == channel * 256 + plain[i]);
        }
        picture.raw_size.height++;
        CHECK(!ftr_load_picture(&loading, &picture, workspace, &scratch, out).channels);
    }
    ftr_buffer_free(&scratch);
}

/* Black and white noise overshoots as far as any picture can. */
static void test_deep_samples_follow_the_shallow_ones(ftr_workspace *workspace) {
    const guarded_memory input = map_guarded(40 * 40 * 4 * 2);
    const guarded_memory output = map_guarded(20 * 20 * 4 * 2);
    uint8_t shallow[40 * 40 * 4], expected[20 * 20 * 4];
    for (uint64_t record = 0; record < 4000; record++) {
        const uint32_t channels = 1 + record % 4;
        const bool is_noise = record / 4 % 2;
        const ftr_size stored = {1 + next_random() % 40, 1 + next_random() % 40};
        ftr_view view = any_view((ftr_size){1 + next_random() % 20, 1 + next_random() % 20});
        view.flips = false;
        ftr_transform transform = ftr_view_transform(&view, stored, record);
        transform.canvas = transform.size;
        const size_t count = stored.height * stored.width * channels;
        const size_t outputs = transform.size.height * transform.size.width * channels;
        uint16_t *in = (uint16_t *)(void *)input.end - count;
        uint16_t *out = (uint16_t *)(void *)output.end - outputs;
        for (size_t i = 0; i < count; i++) {
            shallow[i] = (uint8_t)(is_noise ? next_random() % 2 * 255 : 150 + next_random() % 64);
            in[i] = shallow[i] * 257;
        }
        CHECK(!ftr_deep_resize(workspace, in, channels, &transform, out));
        if (is_noise) continue;
        const ftr_picture picture = {shallow, stored, channels};
        CHECK(!ftr_picture_transform(workspace, picture, 0, &transform, expected));
        for (size_t i = 0; i < outputs; i++)
            CHECK(abs(out[i] - expected[i] * 257) <= (channels % 2 ? 2 : 5) * 257);
    }
}

int main(void) {
    ftr_workspace *workspace = ftr_workspace_new();
    CHECK(workspace);
    test_every_view_lies_within_its_picture();
    test_the_boxes_of_a_seed();
    test_values_take_their_places(workspace);
    test_deep_samples_follow_the_shallow_ones(workspace);
    ftr_workspace_free(workspace);
    return 0;
}
