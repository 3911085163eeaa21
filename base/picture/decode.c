/* Decodes JPEG with libjpeg and PNG with libpng, to 8-bit RGB. A NULL arena means that only the
 * header is read. */
#include "base/picture/picture.h"

#include <inttypes.h>
#include <png.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

/* Checks the size, and allocates the pixels unless the arena is NULL. */
static bool make_room(Arena *arena, Picture *picture, size_t pixel_bytes, Error *error) {
    if (picture->width > PICTURE_LONGEST_SIDE || picture->height > PICTURE_LONGEST_SIDE) {
        return error_set(error, ERROR_CAPACITY,
                         "it is %" PRId64 "x%" PRId64
                         ", and the image engine takes at most %d a side",
                         picture->width, picture->height, PICTURE_LONGEST_SIDE);
    }
    if (!arena)
        return true;
    picture->rgb =
        arena_try_alloc(arena, (uint64_t)(picture->width * picture->height), pixel_bytes);
    return picture->rgb || error_set(error, ERROR_SYSTEM, "the host has no memory for its pixels");
}

/* ---- JPEG ---- */

typedef struct {
    struct jpeg_error_mgr manager; /* first, so that libjpeg's pointer leads here */
    jmp_buf on_failure;
    Error *error;
} JpegErrors;

static void fail_jpeg(j_common_ptr decoder) {
    JpegErrors *errors = (JpegErrors *)decoder->err;
    char cause[JMSG_LENGTH_MAX];
    errors->manager.format_message(decoder, cause);
    error_format(errors->error, ERROR_INPUT, "not a valid JPEG file: %s", cause);
    longjmp(errors->on_failure, 1);
}

/* A warning means that libjpeg would make pixels up. */
static void on_jpeg_message(j_common_ptr decoder, int level) {
    if (level < 0)
        fail_jpeg(decoder);
}

static bool read_jpeg(Arena *arena, struct jpeg_decompress_struct *decoder, Picture *picture,
                      Error *error) {
    jpeg_read_header(decoder, TRUE);
    *picture = (Picture){decoder->image_width, decoder->image_height};
    if (decoder->num_components > PICTURE_CHANNELS)
        return error_set(error, ERROR_UNSUPPORTED, "the image engine takes no CMYK pictures");
    if (!make_room(arena, picture, PICTURE_CHANNELS, error))
        return false;
    decoder->out_color_space = JCS_RGB;
    if (arena)
        jpeg_start_decompress(decoder);
    while (arena && decoder->output_scanline < decoder->output_height) {
        JSAMPROW row = picture->rgb + decoder->output_scanline * picture->width * PICTURE_CHANNELS;
        jpeg_read_scanlines(decoder, &row, 1);
    }
    return true;
}

static bool try_jpeg(Arena *arena, struct jpeg_decompress_struct *decoder, const void *file,
                     size_t bytes, Picture *picture) {
    JpegErrors *errors = (JpegErrors *)decoder->err;
    if (setjmp(errors->on_failure))
        return false;
    jpeg_create_decompress(decoder);
    jpeg_mem_src(decoder, file, bytes);
    return read_jpeg(arena, decoder, picture, errors->error);
}

static bool decode_jpeg(Arena *arena, const void *file, size_t bytes, Picture *picture,
                        Error *error) {
    JpegErrors errors = {.error = error};
    struct jpeg_decompress_struct decoder = {.err = jpeg_std_error(&errors.manager)};
    errors.manager.error_exit = fail_jpeg;
    errors.manager.emit_message = on_jpeg_message;
    bool is_read = try_jpeg(arena, &decoder, file, bytes, picture);
    jpeg_destroy_decompress(&decoder);
    return is_read;
}

/* ---- PNG ---- */

static bool read_png(Arena *arena, png_image *image, Picture *picture, Error *error) {
    *picture = (Picture){image->width, image->height};
    if (!make_room(arena, picture, PICTURE_CHANNELS + 1, error))
        return false;
    if (!arena)
        return true;
    /* With RGBA, libpng blends in no background. With the flag, it leaves the gamma alone. */
    image->format = PNG_FORMAT_RGBA;
    image->flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    if (!png_image_finish_read(image, NULL, picture->rgb, 0, NULL))
        return error_set(error, ERROR_INPUT, "not a valid PNG file: %s", image->message);
    for (int64_t i = 1; i < picture->width * picture->height; i++)
        memmove(picture->rgb + i * PICTURE_CHANNELS, picture->rgb + i * (PICTURE_CHANNELS + 1),
                PICTURE_CHANNELS);
    return true;
}

static bool decode_png(Arena *arena, const void *file, size_t bytes, Picture *picture,
                       Error *error) {
    png_image image = {.version = PNG_IMAGE_VERSION};
    bool is_read = png_image_begin_read_from_memory(&image, file, bytes)
                       ? read_png(arena, &image, picture, error)
                       : error_set(error, ERROR_INPUT, "not a valid PNG file: %s", image.message);
    png_image_free(&image);
    return is_read;
}

bool picture_decode(Arena *arena, const void *file, size_t bytes, Picture *picture, Error *error) {
    if (bytes >= 4 && memcmp(file, "\x89PNG", 4) == 0)
        return decode_png(arena, file, bytes, picture, error);
    if (bytes >= 2 && memcmp(file, "\xff\xd8", 2) == 0)
        return decode_jpeg(arena, file, bytes, picture, error);
    return error_set(error, ERROR_INPUT, "it is neither a JPEG nor a PNG file");
}
