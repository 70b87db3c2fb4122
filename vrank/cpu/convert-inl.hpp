// Loads that widen elements to totals, and stores that round them back, to nearest even.
// Highway includes this once for each instruction set, hence the toggle in place of a guard.
#if defined(VRANK_CPU_CONVERT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef VRANK_CPU_CONVERT_INL
#undef VRANK_CPU_CONVERT_INL
#else
#define VRANK_CPU_CONVERT_INL
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace vrank::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
HWY_INLINE auto load_halfwords(D /*tag*/, const void* from) {
    const hn::Rebind<uint16_t, D> halfwords;
    return hn::PromoteTo(hn::RebindToUnsigned<D>(),
                         hn::LoadU(halfwords, static_cast<const uint16_t*>(from)));
}

template <class D, class Words>
HWY_INLINE void store_halfwords(D /*tag*/, Words words, void* to) {
    const hn::Rebind<uint16_t, D> halfwords;
    hn::StoreU(hn::DemoteTo(halfwords, hn::BitCast(hn::RebindToSigned<D>(), words)), halfwords,
               static_cast<uint16_t*>(to));
}

// Drops the low `bits` bits, rounding to nearest even.
template <int bits, class U>
HWY_INLINE auto shift_rounding(U words, hn::Vec<U> value) {
    const auto odd = hn::And(hn::ShiftRight<bits>(value), hn::Set(words, 1));
    const auto bias = hn::Add(odd, hn::Set(words, (1U << (bits - 1)) - 1));
    return hn::ShiftRight<bits>(hn::Add(value, bias));
}

template <class D>
HWY_INLINE auto load(D d, const hn::TFromD<D>* from) {
    return hn::LoadU(d, from);
}

template <class D>
HWY_INLINE void store(D d, hn::Vec<D> values, hn::TFromD<D>* to) {
    hn::StoreU(values, d, to);
}

template <class D>
HWY_INLINE auto load(D d, const hwy::bfloat16_t* from) {
    return hn::BitCast(d, hn::ShiftLeft<16>(load_halfwords(d, from)));
}

// Highway 1.0's own conversion truncates.
template <class D>
HWY_INLINE void store(D d, hn::Vec<D> values, hwy::bfloat16_t* to) {
    const hn::RebindToUnsigned<D> words;
    const auto rounded = shift_rounding<16>(words, hn::BitCast(words, values));
    const auto is_nan = hn::RebindMask(words, hn::IsNaN(values));
    store_halfwords(d, hn::IfThenElse(is_nan, hn::Set(words, 0x7fc0), rounded), to);
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)

template <class D>
HWY_INLINE auto load(D d, const hwy::float16_t* from) {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<hwy::float16_t, D>(), from));
}

template <class D>
HWY_INLINE void store(D /*tag*/, hn::Vec<D> values, hwy::float16_t* to) {
    const hn::Rebind<hwy::float16_t, D> halves;
    hn::StoreU(hn::DemoteTo(halves, values), halves, to);
}

#else  // Without hardware for it, Highway 1.0's f16 conversions lose infinities and NaN.

constexpr uint32_t f16_exponent_shift = (127 - 15) << 23;

template <class D>
HWY_INLINE auto load(D d, const hwy::float16_t* from) {
    const hn::RebindToUnsigned<D> words;
    const auto bits = load_halfwords(d, from);
    const auto magnitude = hn::And(bits, hn::Set(words, 0x7fff));
    const auto shifted = hn::Add(hn::ShiftLeft<13>(magnitude), hn::Set(words, f16_exponent_shift));
    auto value = hn::BitCast(d, shifted);
    // A subnormal was read as 2^-15 (1 + m), and is 2^-14 m.
    const auto subnormal = hn::Sub(hn::Add(value, value), hn::Set(d, 0x1p-14F));
    value = hn::IfThenElse(hn::Lt(value, hn::Set(d, 0x1p-14F)), subnormal, value);
    const auto not_finite = hn::BitCast(d, hn::Or(shifted, hn::Set(words, 0x7f800000)));
    value = hn::IfThenElse(hn::Lt(value, hn::Set(d, 0x1p16F)), value, not_finite);
    return hn::Or(value, hn::BitCast(d, hn::ShiftLeft<16>(hn::Xor(bits, magnitude))));
}

template <class D>
HWY_INLINE void store(D d, hn::Vec<D> values, hwy::float16_t* to) {
    const hn::RebindToUnsigned<D> words;
    const auto magnitude = hn::Min(hn::Abs(values), hn::Set(d, 0x1p16F));  // 2^16 is infinity.
    const auto normal = shift_rounding<13>(
        words, hn::Sub(hn::BitCast(words, magnitude), hn::Set(words, f16_exponent_shift)));
    // Floats next to 0.5 are 2^-24 apart, as subnormal halves are, so the addition rounds.
    const auto subnormal =
        hn::And(hn::BitCast(words, hn::Add(magnitude, hn::Set(d, 0.5F))), hn::Set(words, 0x7ff));
    const auto is_subnormal = hn::RebindMask(words, hn::Lt(magnitude, hn::Set(d, 0x1p-14F)));
    auto bits = hn::IfThenElse(is_subnormal, subnormal, normal);
    bits = hn::IfThenElse(hn::RebindMask(words, hn::IsNaN(values)), hn::Set(words, 0x7e00), bits);
    const auto sign = hn::ShiftLeft<15>(hn::ShiftRight<31>(hn::BitCast(words, values)));
    store_halfwords(d, hn::Or(bits, sign), to);
}

#endif

}  // namespace vrank::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
