/* An interpreter for tables of ball arithmetic. A ball is a midpoint with as many digits as the
 * table asks for, and a bound on its error. Digits are limbs, in the base B = 2^64. */
#include <math.h>
#include <stdlib.h>

#ifdef __FAST_MATH__
#warning "With -ffast-math, points that need more digits can be missed."
#endif

#ifdef __GNUC__
#define QSYMB_INLINE static inline __attribute__((always_inline))
#define QSYMB_APART static __attribute__((noinline))
#else
#define QSYMB_INLINE static inline
#define QSYMB_APART static
#endif
#if defined __GNUC__ && __GNUC__ >= 8
#define QSYMB_UNROLL _Pragma("GCC unroll 4")
#else
#define QSYMB_UNROLL
#endif

#define QSYMB_B 18446744073709551616.0
#define QSYMB_B2 (QSYMB_B * QSYMB_B)
/* Covers the rounding of a few operations on doubles, and a midpoint's bits after the 53rd. */
#define QSYMB_SLACK (1 + 1e-12)
#define QSYMB_MOST_EXPONENT (1LL << 48)
#define QSYMB_MOST_PLACE (QSYMB_MOST_EXPONENT / 64)
#define QSYMB_NO_PLACE (-(1LL << 60))

enum { QSYMB_FINITE, QSYMB_UNKNOWN, QSYMB_NAN };
enum {
    QSYMB_CONSTANT, QSYMB_ADD, QSYMB_SUB, QSYMB_MUL, QSYMB_MID, QSYMB_WIDEN, QSYMB_SIGN,
    QSYMB_CHOOSE, QSYMB_FLOOR, QSYMB_SIZE, QSYMB_POWER2, QSYMB_INVERSE, QSYMB_INVERSE_ROOT,
    QSYMB_JUMP, QSYMB_LOAD, QSYMB_STORE, QSYMB_DIGITS
};
/* No ball has fewer limbs. They hold 128 bits, which is enough at most points, and so sums and
 * products are compiled a second time for this length. */
enum { QSYMB_SHORT = 3 };

typedef unsigned long long qsymb_limb;

/* An upper bound, factor * B^place. The factor is between B^-2 and B^2, or 0 at QSYMB_NO_PLACE. */
typedef struct {
    double factor;
    long long place;
} qsymb_bound;

/* The midpoint is sign * sum_k limbs[k] B^(place - k). Its first limb is not 0, unless it is 0 at
 * QSYMB_NO_PLACE. The limbs from `length` on are 0, so a ball can be read as a longer one. */
typedef struct {
    qsymb_limb *limbs;
    long long place;
    qsymb_bound radius;
    int length;
    short sign, kind;
} qsymb_ball;

/* Returns the low limb of a*b + c + *carry, and leaves the high one in *carry. */
QSYMB_INLINE qsymb_limb qsymb_multiply_limbs(qsymb_limb a, qsymb_limb b, qsymb_limb c,
                                             qsymb_limb *carry)
{
#ifdef __SIZEOF_INT128__
    const __uint128_t total = (__uint128_t)a * b + c + *carry;
    *carry = (qsymb_limb)(total >> 64);
    return (qsymb_limb)total;
#else
    const qsymb_limb half = 0xFFFFFFFF, low = (a & half) * (b & half) + (c & half) + (*carry & half);
    const qsymb_limb first = (a >> 32) * (b & half) + (low >> 32) + (c >> 32);
    const qsymb_limb second = (a & half) * (b >> 32) + (first & half) + (*carry >> 32);
    *carry = (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
    return second << 32 | (low & half);
#endif
}

QSYMB_INLINE qsymb_bound qsymb_bound_of(double factor, long long place)
{
    qsymb_bound bound;
    bound.factor = factor;
    bound.place = place;
    return bound;
}

/* B^place if any limb was dropped, and else 0. */
QSYMB_INLINE qsymb_bound qsymb_unit(qsymb_limb dropped, long long place)
{
    return qsymb_bound_of(dropped != 0, dropped ? place : QSYMB_NO_PLACE);
}

/* A bound in units of a place that is not below its own; one far below counts as B^-9 of it. */
QSYMB_INLINE double qsymb_at(qsymb_bound a, long long place)
{
#define QSYMB_FIVE(x) x, x / QSYMB_B, x / QSYMB_B2, x / QSYMB_B2 / QSYMB_B, x / QSYMB_B2 / QSYMB_B2
    static const double powers[] = {QSYMB_FIVE(1), QSYMB_FIVE(1 / QSYMB_B2 / QSYMB_B2 / QSYMB_B)};
    return a.factor * powers[place - a.place < 9 ? place - a.place : 9];
}

QSYMB_INLINE qsymb_bound qsymb_plus(qsymb_bound a, qsymb_bound b)
{
    const long long place = a.place > b.place ? a.place : b.place;
    return qsymb_bound_of(qsymb_at(a, place) + qsymb_at(b, place), place);
}

QSYMB_INLINE qsymb_bound qsymb_times(qsymb_bound a, qsymb_bound b)
{
    return qsymb_bound_of(a.factor * b.factor, a.place + b.place);
}

/* The size of the midpoint, within the slack. Signed numbers become doubles faster. */
QSYMB_INLINE qsymb_bound qsymb_magnitude(const qsymb_ball *a)
{
    const long long high = (long long)(a->limbs[0] >> 11);
    const long long low = (long long)((a->limbs[0] & 2047) << 52 | a->limbs[1] >> 12);
    return qsymb_bound_of((double)high * 2048 + (double)low * (4096 / QSYMB_B), a->place);
}

QSYMB_INLINE void qsymb_set_length(qsymb_ball *d, int length)
{
    while (d->length > length)
        d->limbs[--d->length] = 0;
    d->length = length;
}

/* Makes d exactly value * B^place. */
QSYMB_INLINE void qsymb_set_whole(qsymb_ball *d, long long value, long long place)
{
    qsymb_set_length(d, QSYMB_SHORT);
    d->limbs[0] = (qsymb_limb)(value < 0 ? -value : value);
    d->limbs[1] = d->limbs[2] = 0;
    d->place = value ? place : QSYMB_NO_PLACE;
    d->radius = qsymb_unit(0, 0);
    d->sign = (short)((value > 0) - (value < 0));
    d->kind = QSYMB_FINITE;
}

/* Makes d an exact 0, unknown or NaN. */
static void qsymb_clear(qsymb_ball *d, int kind)
{
    qsymb_set_whole(d, 0, 0);
    d->kind = (short)kind;
}

/* Brings the factor of a radius, and both exponents, back into their ranges. */
QSYMB_APART void qsymb_restrain(qsymb_ball *d)
{
    qsymb_bound radius = d->radius;
    if (d->sign && d->place < -QSYMB_MOST_PLACE) {
        qsymb_clear(d, QSYMB_FINITE);
        radius = qsymb_plus(radius, qsymb_bound_of(QSYMB_SLACK, -QSYMB_MOST_PLACE));
        radius.factor *= QSYMB_SLACK;
    }
    for (; radius.factor > QSYMB_B; radius.place++)
        radius.factor /= QSYMB_B;
    for (; radius.factor > 0 && radius.factor < 1; radius.place--)
        radius.factor *= QSYMB_B;
    if (radius.place < -QSYMB_MOST_PLACE)
        radius = qsymb_unit(radius.factor > 0, -QSYMB_MOST_PLACE);
    d->radius = radius;
    if (d->place > QSYMB_MOST_PLACE || radius.place > QSYMB_MOST_PLACE)
        qsymb_clear(d, QSYMB_UNKNOWN);
}

QSYMB_INLINE int qsymb_is_far(long long place)
{
    return (qsymb_limb)(place + QSYMB_MOST_PLACE) > 2 * QSYMB_MOST_PLACE;
}

QSYMB_INLINE void qsymb_set_radius(qsymb_ball *d, qsymb_bound radius)
{
    const int is_exact = radius.factor == 0;
    d->radius.factor = radius.factor * QSYMB_SLACK;
    d->radius.place = is_exact ? QSYMB_NO_PLACE : radius.place;
    if ((qsymb_is_far(d->place) & (d->sign != 0)) | (radius.factor > QSYMB_B2) |
        ((qsymb_is_far(radius.place) | (radius.factor < 1 / QSYMB_B2)) & !is_exact))
        qsymb_restrain(d);
}

/* Stores the leading `kept` of n limbs in d, and adds the rest to the radius. It overwrites the
 * `kept` limbs that follow them. */
QSYMB_INLINE void qsymb_round(qsymb_ball *d, int sign, qsymb_limb *limbs, int n, long long place,
                              qsymb_bound radius, int kept)
{
    qsymb_limb dropped = 0, *const to = d->limbs;
    int first = limbs[0] == 0;
    QSYMB_UNROLL for (int k = 0; k < kept; k++)
        limbs[n + k] = 0;
    while (limbs[first] == 0 && first < n)
        first++;
    QSYMB_UNROLL for (int k = 0; k < kept; k++)
        to[k] = limbs[first + k];
    QSYMB_UNROLL for (int k = kept; k < n; k++)
        dropped |= limbs[first + k < n ? first + k : n];
    qsymb_set_length(d, kept);
    d->kind = QSYMB_FINITE;
    d->sign = (short)(first < n ? sign : 0);
    d->place = first < n ? place - first : QSYMB_NO_PLACE;
    qsymb_set_radius(d, qsymb_plus(radius, qsymb_unit(dropped, place - first - kept + 1)));
}

QSYMB_INLINE void qsymb_copy(qsymb_ball *d, const qsymb_ball *a)
{
    qsymb_limb *const limbs = d->limbs;
    const int n = a->length > d->length ? a->length : d->length;
    for (int k = 0; k < n; k++)
        limbs[k] = a->limbs[k];
    *d = *a;
    d->limbs = limbs;
}

/* d = value * 2^exponent, exactly. */
static void qsymb_set(qsymb_ball *d, double value, long long exponent)
{
    int own, shift;
    qsymb_limb digits, limbs[2 + QSYMB_SHORT];
    if (!isfinite(value)) {
        qsymb_clear(d, isnan(value) ? QSYMB_NAN : QSYMB_UNKNOWN);
        return;
    }
    digits = (qsymb_limb)(long long)(frexp(fabs(value), &own) * (double)(1LL << 53));
    exponent += own - 53;
    shift = (int)((qsymb_limb)exponent % 64);
    limbs[0] = digits >> 1 >> (63 - shift);
    limbs[1] = digits << shift;
    qsymb_round(d, value < 0 ? -1 : 1, limbs, 2, (exponent - shift) / 64 + 1, qsymb_unit(0, 0),
                QSYMB_SHORT);
}

/* Returns a whole midpoint; a huge one is cut to 2^60. */
QSYMB_INLINE long long qsymb_whole(const qsymb_ball *a)
{
    return a->sign * (a->place > 0 || a->limbs[0] >> 60 ? 1LL << 60 : (long long)a->limbs[0]);
}

/* Returns the nearest double to the midpoint; a tie goes to the even one. */
static double qsymb_nearest(const qsymb_ball *a)
{
    int shift = 0, dropped;
    long long exponent;
    qsymb_limb digits, rest;
    if (a->sign == 0)
        return a->kind == QSYMB_FINITE ? 0 : NAN;
    while (!(a->limbs[0] << shift >> 63))
        shift++;
    exponent = 64 * (a->place + 1) - shift;
    if (exponent > 1024 || exponent < -1074)
        return a->sign * (exponent > 0 ? HUGE_VAL : 0.0);
    /* The leading 63 bits, of which the last also says whether any more follow. */
    digits = a->limbs[0] << shift | a->limbs[1] >> 1 >> (63 - shift);
    rest = (digits & 1) | a->limbs[1] << shift;
    for (int k = 2; k < a->length; k++)
        rest |= a->limbs[k];
    digits = digits >> 1 | (rest != 0);
    dropped = exponent < -1021 ? (int)(-1011 - exponent) : 10;
    digits = (digits + (1ULL << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
    return a->sign * ldexp((double)digits, (int)exponent - 63 + dropped);
}

/* d = p + q or p - q, by the sign that q enters with. Both are read as n limbs. */
QSYMB_INLINE void qsymb_add(qsymb_ball *d, const qsymb_ball *p, const qsymb_ball *q, int q_sign,
                            int n, int kept, qsymb_limb *sum)
{
    const int swap = (q->place > p->place) | ((q->place == p->place) & (q->limbs[0] > p->limbs[0]));
    const qsymb_ball *const a = swap ? q : p, *const b = swap ? p : q;
    const int gap = (int)(a->place - b->place > n ? n + 1 : a->place - b->place);
    const qsymb_limb complement = 0 - (qsymb_limb)(p->sign * q_sign < 0);
    /* With zeros on both sides, b lines up with a whatever the gap. */
    qsymb_limb *const padded = sum + 2 * n + 3, carry = complement & 1, dropped = 0;
    int sign = swap ? q_sign : p->sign;
    QSYMB_UNROLL for (int k = 0; k < n; k++) {
        padded[k] = b->limbs[k];
        padded[k - n - 1] = 0;
        dropped |= b->limbs[k] & (0 - (qsymb_limb)(k + gap > n));
    }
    padded[-1] = padded[n] = 0;
    QSYMB_UNROLL for (int k = n; k >= 0; k--) {
        const qsymb_limb own = k < n ? a->limbs[k] : 0, both = own + (padded[k - gap] ^ complement);
        sum[k + 1] = both + carry;
        carry = (both < own) | (both + carry < both);
    }
    sum[0] = carry & ~complement;
    if (complement & (carry ^ 1)) {
        sign = -sign;
        carry = 1;
        for (int k = n + 1; k > 0; k--) {
            sum[k] = ~sum[k] + carry;
            carry &= sum[k] == 0;
        }
    }
    qsymb_round(d, sign, sum, n + 2, a->place + 1,
                qsymb_plus(qsymb_plus(a->radius, b->radius), qsymb_unit(dropped, a->place - n)),
                kept);
}

/* d = a * b, of which the first m and n limbs are read. */
QSYMB_INLINE void qsymb_multiply(qsymb_ball *d, const qsymb_ball *a, const qsymb_ball *b, int m,
                                 int n, int kept, qsymb_limb *product)
{
    const qsymb_limb *const limbs = b->limbs;
    const qsymb_bound radius =
        qsymb_plus(qsymb_times(qsymb_magnitude(a), b->radius),
                   qsymb_times(qsymb_plus(qsymb_magnitude(b), b->radius), a->radius));
    QSYMB_UNROLL for (int k = 0; k < n; k++)
        product[m + k] = 0;
    QSYMB_UNROLL for (int i = m - 1; i >= 0; i--) {
        const qsymb_limb factor = a->limbs[i];
        qsymb_limb carry = 0;
        QSYMB_UNROLL for (int k = n - 1; k >= 0; k--)
            product[i + k + 1] = qsymb_multiply_limbs(factor, limbs[k], product[i + k + 1], &carry);
        product[i] = carry;
    }
    qsymb_round(d, a->sign * b->sign, product, m + n, a->place + b->place + 1, radius, kept);
}

static int qsymb_limbs_in_use(const qsymb_ball *a)
{
    int n = a->length;
    while (n > 1 && a->limbs[n - 1] == 0)
        n--;
    return n;
}

/* A sum, difference or product of any length. */
QSYMB_APART void qsymb_long(int op, qsymb_ball *d, const qsymb_ball *a, const qsymb_ball *b,
                            int kept, qsymb_limb *scratch)
{
    const int longer = a->length > b->length ? a->length : b->length;
    if (a->kind | b->kind)
        qsymb_clear(d, a->kind > b->kind ? a->kind : b->kind);
    else if (op == QSYMB_MUL)
        qsymb_multiply(d, a, b, qsymb_limbs_in_use(a), qsymb_limbs_in_use(b), kept, scratch);
    else
        qsymb_add(d, a, b, op == QSYMB_SUB ? -b->sign : b->sign, longer > kept ? longer : kept, kept,
                  scratch);
}

/* Returns QSYMB_FINITE if all of a ball has the sign of its midpoint, and else what to give. */
QSYMB_INLINE int qsymb_kind_of_sign(const qsymb_ball *a)
{
    const long long place = a->place > a->radius.place ? a->place : a->radius.place;
    if (a->radius.factor == 0)
        return a->kind;
    return qsymb_at(qsymb_magnitude(a), place) > qsymb_at(a->radius, place) * QSYMB_SLACK
               ? QSYMB_FINITE
               : QSYMB_UNKNOWN;
}

static void qsymb_floor(qsymb_ball *d, qsymb_limb *scratch)
{
    const int sign = d->sign;
    qsymb_limb fraction = 0, carry = 1;
    d->radius = qsymb_unit(0, 0);
    if (d->place < 0) {
        if (sign)
            qsymb_set_whole(d, -(sign < 0), 0);
        return;
    }
    for (long long k = d->place + 1; k < d->length; k++) {
        fraction |= d->limbs[k];
        d->limbs[k] = 0;
    }
    if (sign > 0 || !fraction)
        return;
    for (long long k = d->place; k >= 0; k--) {
        scratch[k + 1] = d->limbs[k] + carry;
        carry &= scratch[k + 1] == 0;
    }
    scratch[0] = carry;
    qsymb_round(d, sign, scratch, (int)d->place + 2, d->place + 1, d->radius, d->length);
}

static long long qsymb_size(const qsymb_ball *a)
{
    const qsymb_bound size = qsymb_plus(qsymb_magnitude(a), a->radius);
    int bits;
    if (size.factor == 0)
        return QSYMB_MOST_EXPONENT * (a->kind == QSYMB_FINITE ? -4 : 4 * a->kind);
    frexp(size.factor * QSYMB_SLACK, &bits);
    return 64 * size.place + bits;
}

/* Gives each register room for more limbs, after 5 * room limbs of scratch. */
static qsymb_limb *qsymb_make_room(qsymb_ball *r, int n_registers, int room, qsymb_limb *old)
{
    qsymb_limb *const heap = (qsymb_limb *)calloc(n_registers + 5, room * sizeof(qsymb_limb));
    for (int n = 0; heap && n < n_registers; n++) {
        qsymb_limb *const limbs = heap + (n + 5LL) * room;
        for (int k = 0; k < r[n].length; k++)
            limbs[k] = r[n].limbs[k];
        r[n].limbs = limbs;
    }
    free(old);
    return heap;
}

/* Runs a table, whose rows are (operation, destination, a, b, c), at the point x. Its outputs are
 * the registers after the arguments. If memory runs out they are NaN. */
static void qsymb_run(const int *rows, int n_rows, const double *constants, int n_registers,
                      const double *x, int n_args, double *out, int n_outputs)
{
    const int *next = rows, *end = rows + 5LL * n_rows;
    int room = QSYMB_SHORT, kept = QSYMB_SHORT, kind;
    qsymb_ball *const r = (qsymb_ball *)calloc(n_registers, sizeof(qsymb_ball));
    qsymb_limb *heap = r ? qsymb_make_room(r, n_registers, room, 0) : 0, scratch[5 * QSYMB_SHORT];
    for (int n = 0; heap && n < n_registers; n++)
        qsymb_set_whole(r + n, 0, 0);
    for (int n = 0; heap && n < n_args; n++)
        qsymb_set(r + n, x[n], 0);
    while (heap && next < end) {
        const int *const row = next, op = row[0];
        qsymb_ball *const d = r + row[1];
        const qsymb_ball *const a = r + (op == QSYMB_CONSTANT ? 0 : row[2]);
        next += 5;
        if (op >= QSYMB_ADD && op <= QSYMB_MUL) {
            const qsymb_ball *const b = r + row[3];
            if (a->kind | b->kind | (a->length + b->length + kept - 3 * QSYMB_SHORT))
                qsymb_long(op, d, a, b, kept, heap);
            else if (op == QSYMB_MUL)
                qsymb_multiply(d, a, b, QSYMB_SHORT, QSYMB_SHORT, QSYMB_SHORT, scratch);
            else
                qsymb_add(d, a, b, op == QSYMB_SUB ? -b->sign : b->sign, QSYMB_SHORT, QSYMB_SHORT,
                          scratch);
            continue;
        }
        switch (op) {
        case QSYMB_CONSTANT:
            qsymb_set(d, constants[row[2]], 0);
            break;
        case QSYMB_MID:
            qsymb_copy(d, a);
            d->radius = qsymb_unit(0, 0);
            d->kind = (short)(d->kind == QSYMB_NAN ? QSYMB_NAN : QSYMB_FINITE);
            break;
        case QSYMB_WIDEN: {
            const qsymb_ball *const b = r + row[3];
            const qsymb_bound error = qsymb_plus(qsymb_magnitude(b), b->radius);
            if (a->kind | b->kind) {
                qsymb_clear(d, a->kind > b->kind ? a->kind : b->kind);
                break;
            }
            qsymb_copy(d, a);
            qsymb_set_radius(d, qsymb_plus(d->radius, error));
            break;
        }
        case QSYMB_SIGN:
        case QSYMB_CHOOSE:
            if ((kind = qsymb_kind_of_sign(a)) != QSYMB_FINITE)
                qsymb_clear(d, kind);
            else if (op == QSYMB_SIGN)
                qsymb_set_whole(d, a->sign, 0);
            else
                qsymb_copy(d, r + row[a->sign > 0 ? 3 : 4]);
            break;
        case QSYMB_FLOOR:
            qsymb_copy(d, a);
            qsymb_floor(d, heap);
            break;
        case QSYMB_SIZE:
            qsymb_set_whole(d, qsymb_size(a), 0);
            break;
        case QSYMB_POWER2:
            if (a->kind)
                qsymb_clear(d, a->kind);
            else
                qsymb_set(d, 1, qsymb_whole(a));
            break;
        case QSYMB_INVERSE:
        case QSYMB_INVERSE_ROOT:
            if (a->sign == 0)
                qsymb_clear(d, QSYMB_FINITE);
            else if (op == QSYMB_INVERSE)
                qsymb_set(d, a->sign / qsymb_magnitude(a).factor, -64 * a->place);
            else
                qsymb_set(d, 1 / sqrt(qsymb_magnitude(a).factor), -32 * a->place);
            break;
        case QSYMB_JUMP:
            if (a->sign > 0)
                next = rows + 5LL * row[3];
            break;
        case QSYMB_LOAD:
            qsymb_copy(d, r + row[3] + qsymb_whole(a));
            break;
        case QSYMB_STORE:
            qsymb_copy(r + row[3] + qsymb_whole(a), d);
            break;
        case QSYMB_DIGITS:
            /* The first limb may hold a single bit. */
            kept = (int)(qsymb_whole(a) + 127) / 64;
            kept = kept > QSYMB_SHORT ? kept : (int)QSYMB_SHORT;
            if (kept > room)
                heap = qsymb_make_room(r, n_registers, room = kept, heap);
        }
    }
    for (int n = 0; n < n_outputs; n++)
        out[n] = heap ? qsymb_nearest(r + n_args + n) : NAN;
    free(heap);
    free(r);
}
