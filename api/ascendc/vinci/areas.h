/* What the library's routines are made of: instructions over a rectangle of elements, and scratch
 * for the values between them. */
#ifndef VINCI_AREAS_H
#define VINCI_AREAS_H

#include "reductions.h"
#include "vectors.h"

namespace vinci {

/* Rows in UB. With a pitch of 0 they are all one row. A spread row is one block, which stands for
 * every column. */
struct Grid {
    Type type;
    int64_t address;
    int64_t pitch = 0; /* in blocks */
    bool is_spread = false;

    Grid at(int64_t row, int64_t column = 0) const {
        int64_t across = is_spread ? 0 : column * bits_of(type) / 8;
        return {type, address + row * pitch * block_bytes + across, pitch, is_spread};
    }
};

inline int64_t blocks_in(Type type, int64_t elements) {
    return ceil_quotient(elements * bits_of(type), 8 * block_bytes);
}

template <class T> Grid grid_of(const AscendC::LocalTensor<T> &tensor, int64_t columns = 0) {
    return {type_of<T>, tensor.ub(), blocks_in(type_of<T>, columns)};
}

template <class T> Grid spread_of(const AscendC::LocalTensor<T> &tensor) {
    return {type_of<T>, tensor.ub(), 1, true};
}

/* The kernel's temporary tensor, or the free end of UB if that is larger. It is dealt out from its
 * end. A copy of it gives back what was taken from the copy. */
class Scratch {
  public:
    Scratch()
        : start_(core.taken[IN_UB]), end_(vinci_setup.sizes[IN_UB] / block_bytes * block_bytes) {
    }
    Scratch(const AscendC::LocalTensor<uint8_t> &given) : Scratch() {
        if (given.range_.bytes < left())
            return;
        start_ = given.ub();
        end_ = start_ + given.range_.bytes / block_bytes * block_bytes;
    }

    int64_t left() const {
        return end_ - start_;
    }
    Grid matrix(int64_t rows, int64_t columns, Type type = F32) {
        int64_t pitch = blocks_in(type, columns);
        if (rows * pitch * block_bytes > left())
            vinci_fail("this call needs more scratch than its temporary tensor, or the free end of "
                       "UB, has");
        end_ -= rows * pitch * block_bytes;
        return {type, end_, pitch};
    }

  private:
    int64_t start_, end_;
};

inline Field float_operand(float value) {
    return {"scalar", same_bits<uint32_t>(value)};
}

struct Area {
    int64_t rows, columns;

    void unary(const char *mnemonic, Grid dst, Grid a, Field more = {}) const {
        Opcode opcode = {mnemonic, a.type, dst.type == a.type ? UNTYPED : dst.type};
        run(opcode, dst, a, nullptr, more);
    }
    void with(const char *mnemonic, Grid dst, Grid a, float scalar) const {
        unary(mnemonic, dst, a, float_operand(scalar));
    }
    void binary(const char *mnemonic, Grid dst, Grid a, Grid b) const {
        run({mnemonic, a.type}, dst, a, &b, {});
    }
    void fill(Grid dst, float scalar) const {
        for (int64_t row = 0; row < rows; row++)
            record_fill(dst.type, columns, dst.at(row).address, float_operand(scalar).value);
    }
    /* Between float32 and itself, it rounds to whole numbers. */
    void convert(Grid dst, Grid a, AscendC::RoundMode mode = AscendC::RoundMode::CAST_RINT) const {
        run({"vconv", a.type, dst.type}, dst, a, nullptr, rounding_of(a.type, dst.type, mode));
    }
    /* It converts if the types differ. */
    void store(Grid dst, Grid a) const {
        if (dst.type != a.type)
            convert(dst, a);
        else if (dst.address != a.address)
            unary("vcopy", dst, a);
    }
    /* These two give float32: the source itself if it has that type, and the destination itself. */
    Grid widened(Grid a, Scratch &scratch) const {
        Grid wide = room_for(a, scratch);
        store(wide, a);
        return wide;
    }
    Grid room_for(Grid dst, Scratch &scratch) const {
        return dst.type == F32 ? dst : scratch.matrix(rows, columns);
    }

    /* Packs each row's sum, greatest or least at `dst`. `mnemonic` is vadd, vmax or vmin. */
    void reduce(const char *mnemonic, int64_t dst, Grid a, Scratch scratch) const {
        char name[] = {'v', 'c', mnemonic[1], mnemonic[2], mnemonic[3], '\0'};
        Opcode opcode = {name, a.type};
        int64_t width = lanes_of(opcode);
        if (!repeats_down(width, a.pitch)) {
            int64_t work = scratch.matrix(1, ceil_quotient(columns, width)).address;
            for (int64_t row = 0; row < rows; row++)
                reduce_all(opcode, elements(columns), dst + row * bits_of(a.type) / 8,
                           src_at(a.at(row).address), work);
            return;
        }
        if (columns > width) {
            Grid folded = scratch.matrix(rows, width, a.type);
            Area{rows, width}.store(folded, a);
            for (int64_t done = width; done < columns; done += width)
                Area{rows, ::min(width, columns - done)}.binary(mnemonic, folded, folded,
                                                                a.at(0, done));
            a = folded;
        }
        record_vector(opcode, first_lanes(::min(columns, width), rows),
                      {results_at(dst, a.type, 1), src_at(a.address, 1, a.pitch)});
    }
    /* A block for each row, filled with that row's element of `packed`. */
    Grid spread(Grid packed, Scratch &scratch) const {
        constexpr int64_t most_rows = 1024;
        Grid blocks = scratch.matrix(next_multiple(rows, 8), 1, packed.type);
        for (int64_t done = 0; done < rows; done += most_rows)
            record_spread(packed.type, ceil_quotient(::min(rows - done, most_rows), 8),
                          dst_at(blocks.at(done).address), packed.at(0, done).address);
        blocks.is_spread = true;
        return blocks;
    }
    Grid reduce_and_spread(const char *mnemonic, Grid a, Scratch &scratch) const {
        Grid packed = scratch.matrix(1, rows);
        reduce(mnemonic, packed.address, a, scratch);
        return spread(packed, scratch);
    }

    /* Calls work(first row, band, scratch) for bands of rows, each with room for this many float32
     * copies of itself, and for a few reductions. */
    template <class Work> void in_bands(int copies, const Scratch &scratch, Work work) const {
        int64_t each = copies * blocks_in(F32, columns) * block_bytes + 2 * repeat_bytes;
        int64_t fixed = 6 * repeat_bytes + columns / 16;
        int64_t most = ::max((scratch.left() - fixed) / each, 1);
        for (int64_t row = 0; row < rows; row += most)
            work(row, Area{::min(most, rows - row), columns}, scratch);
    }

  private:
    /* An instruction's repeats go either down the rows or along one, whichever takes fewer. */
    bool repeats_down(int64_t width, int64_t pitch) const {
        return pitch <= most_repeats && ceil_quotient(columns, width) <= rows;
    }
    void run(Opcode opcode, Grid dst, Grid a, const Grid *b, Field more) const {
        int64_t width = lanes_of(opcode);
        bool is_down = repeats_down(width, ::max(::max(dst.pitch, a.pitch), b ? b->pitch : 0));
        for (int64_t i = 0; i < (is_down ? ceil_quotient(columns, width) : rows); i++) {
            auto stream = [&](auto named, const Grid &grid) {
                int64_t along = grid.is_spread ? 0 : blocks_in(grid.type, width);
                return named((is_down ? grid.at(0, i * width) : grid.at(i)).address,
                             !grid.is_spread, is_down ? grid.pitch : along);
            };
            Lanes lanes =
                is_down ? first_lanes(::min(width, columns - i * width), rows) : elements(columns);
            if (b)
                record_vector(opcode, lanes,
                              {stream(dst_at, dst), stream(src0_at, a), stream(src1_at, *b)});
            else
                record_vector(opcode, lanes, {stream(dst_at, dst), stream(src_at, a)}, {more});
        }
    }
};

#define VINCI_LIST(...) __VA_ARGS__

/* Every routine of the library leaves the mask register all ones. */
inline void call_library(Where at) {
    call(at);
    by_count(0);
}

} // namespace vinci

#endif
