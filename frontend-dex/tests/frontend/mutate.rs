//! Small changes to a method that leave its file well formed, so that only a verifier can object.

use fastrand::Rng;
use oatmill_frontend_dex::dex::{CodeItem, DexFile, Insn};

/// The code item's header comes before its instructions.
const HEADER: usize = 16;

/// Changes the code item at `offset` in `out`, which is a copy of `file`.
pub fn method(rng: &mut Rng, file: &DexFile<'_>, offset: u32, out: &mut [u8]) {
    let code = file.code_item(offset).expect("the method has code");
    let insns: Vec<_> = code.insns().collect();
    let item = &mut out[offset as usize..];
    let before = item[..HEADER + 2 * code.units.len()].to_vec();
    while item.starts_with(&before) {
        for _ in 0..rng.usize(1..3) {
            change(rng, file, &code, &insns, item);
        }
    }
}

fn change(
    rng: &mut Rng,
    file: &DexFile<'_>,
    code: &CodeItem<'_>,
    insns: &[(u32, Insn)],
    item: &mut [u8],
) {
    let (pc, insn) = insns[rng.usize(..insns.len())];
    let (other, _) = insns[rng.usize(..insns.len())];
    let width = |pc| code.decode(pc).map_or(0, |(_, width)| 2 * width as usize);
    let (header, units) = item.split_at_mut(HEADER);
    let bytes = &mut units[2 * pc as usize..][..width(pc)];
    let register = rng.u16(..code.registers.clamp(1, 256)) as u8;
    let place = rng.usize(1..bytes.len());
    match rng.u8(..16) {
        0..3 => bytes[0] = (bytes[0].wrapping_add_signed(rng.i8(-7..8))).min(0xe2),
        3 => bytes[0] = rng.u8(..=0xe2),
        4 | 5 => bytes[1] = bytes[1] & 0xf0 | register & 15,
        6 => bytes[place] = bytes[place] & 15 | register << 4,
        7 => bytes[place] = register,
        8 => bytes[place] = rng.u8(..),
        9 => bytes.fill(0),
        10 | 11 if width(other) <= bytes.len() => {
            bytes.fill(0);
            let source = &code.units.as_flattened()[2 * other as usize..][..width(other)];
            bytes[..source.len()].copy_from_slice(source);
        }
        12 if rng.bool() => header[4] = rng.u8(..=5),
        12 if code.ins > 0 => header[2] = (code.ins as u8).saturating_sub(1),
        _ => {
            let mut nearby = |index: u32, count: u32| match rng.bool() {
                true => index.saturating_add_signed(rng.i32(-3..4)).min(count - 1),
                false => rng.u32(..count),
            };
            let operand = match insn {
                Insn::Invoke { method, .. } => nearby(method.0, file.method_count()),
                Insn::FieldGet { field, .. } | Insn::FieldPut { field, .. } => {
                    nearby(field.0, file.field_count())
                }
                Insn::CheckCast { ty, .. }
                | Insn::InstanceOf { ty, .. }
                | Insn::NewInstance { ty, .. }
                | Insn::NewArray { ty, .. }
                | Insn::FilledNewArray { ty, .. } => nearby(ty.0, file.type_count()),
                Insn::If { .. } | Insn::Goto { .. } => other.wrapping_sub(pc),
                _ => return,
            };
            match bytes {
                [_, offset] => *offset = operand as u8,
                _ => bytes[2..4].copy_from_slice(&(operand as u16).to_le_bytes()),
            }
        }
    }
}
