//! Encodes one method's instructions, try ranges and line numbers.

use std::collections::HashMap;

use crate::Error;
use crate::opcodes::{Field, Opcode};
use crate::pool::Pool;
use crate::syntax::{Item, Method, Operand};
use crate::write::Bytes;

type Encoded<T> = Result<T, String>;

pub struct Body<'m, 'a> {
    method: &'m Method<'a>,
    /// The pc of each item, then the end.
    pcs: Vec<i64>,
    labels: HashMap<&'a str, i64>,
}

fn units(item: &Item) -> usize {
    match item {
        Item::Label(_) | Item::Line(_) | Item::Catch { .. } => 0,
        Item::Instruction { opcode, .. } => opcode.units(),
        Item::PackedSwitch { targets, .. } => 4 + 2 * targets.len(),
        Item::SparseSwitch { cases } => 2 + 4 * cases.len(),
        Item::ArrayData { width, elements } => 4 + (width * elements.len()).div_ceil(2),
    }
}

fn unsigned(value: u32, bits: u32) -> Encoded<u128> {
    let fits = u64::from(value) >> bits == 0;
    fits.then_some(value.into()).ok_or_else(|| format!("{value} does not fit in {bits} bits"))
}

fn signed(value: i64, bits: u32) -> Encoded<u128> {
    let fits = matches!(value >> (bits - 1), 0 | -1);
    let field = value as u128 & ((1 << bits) - 1);
    fits.then_some(field).ok_or_else(|| format!("{value} does not fit in {bits} bits"))
}

impl<'m, 'a> Body<'m, 'a> {
    pub fn lay_out(method: &'m Method<'a>) -> Self {
        let (mut pcs, mut end) = (Vec::new(), 0);
        for (index, (_, item)) in method.items.iter().enumerate() {
            // Payloads are 4-aligned, and so are the labels before them.
            let next = method.items[index..].iter().find(|(_, item)| units(item) > 0);
            if matches!(next, Some((_, next)) if !matches!(next, Item::Instruction { .. })) {
                end += end % 2;
            }
            pcs.push(end);
            end += units(item) as i64;
        }
        pcs.push(end);
        let mut body = Self { method, pcs, labels: HashMap::new() };
        let label = |(pc, _, item): (_, _, &Item<'a>)| match *item {
            Item::Label(label) => Some((label, pc)),
            _ => None,
        };
        body.labels = body.items().filter_map(label).collect();
        body
    }

    /// Each item, with its pc and source line.
    fn items(&self) -> impl Iterator<Item = (i64, usize, &'m Item<'a>)> {
        self.pcs.iter().zip(&self.method.items).map(|(&pc, (line, item))| (pc, *line, item))
    }

    fn label(&self, label: &str) -> Encoded<i64> {
        self.labels.get(label).copied().ok_or_else(|| format!("no label {label}"))
    }

    /// The `debug_info_item`, if the method has line numbers.
    pub fn debug_info(&self) -> Option<Bytes> {
        let (mut out, mut last) = (Bytes::default(), (0, 0));
        let parameters = self.method.member.prototype().1.len() as u32;
        out.uleb(0).uleb(parameters).extend(&vec![0; parameters as usize]);
        let header = out.len();
        for (pc, _, item) in self.items() {
            if let &Item::Line(line) = item {
                // Advance the pc, advance the line, then the special opcode that adds nothing.
                out.uleb(1).uleb((pc - last.0) as u32).uleb(2).sleb(line - last.1).uleb(14);
                last = (pc, line);
            }
        }
        (out.uleb(0).len() > header + 1).then_some(out)
    }

    /// The `code_item`.
    pub fn code_item(&self, pool: &Pool<'a>, debug_info: u32) -> Result<Bytes, Error> {
        let (mut code, mut outs, mut catches) = (Bytes::default(), 0, Vec::new());
        for (pc, line, item) in self.items() {
            let at = |message| Error { line, message };
            code.0.resize(2 * pc as usize, 0);
            self.encode(&mut code, pool, pc, item).map_err(at)?;
            match *item {
                Item::Instruction { ref registers, operand: Some(Operand::Method(_)), .. } => {
                    outs = outs.max(registers.len() as u32);
                }
                Item::Catch { ty, start, end, handler } => {
                    let [start, end, handler] = [start, end, handler].map(|l| self.label(l));
                    let ty = ty.map(|ty| pool.types.index(&ty));
                    catches.push((start.map_err(at)?..end.map_err(at)?, ty, handler.map_err(at)?));
                }
                _ => {}
            }
        }

        // Try items may not overlap, so cut the ranges at every boundary.
        let mut cuts = Vec::from_iter(catches.iter().flat_map(|(pcs, ..)| [pcs.start, pcs.end]));
        cuts.sort_unstable();
        cuts.dedup();
        let (mut tries, mut lists) = (Vec::new(), Bytes::default());
        for cut in cuts.windows(2) {
            let (mut typed, mut catch_all) = (Vec::new(), None);
            for &(_, ty, handler) in catches.iter().filter(|(pcs, ..)| pcs.contains(&cut[0])) {
                let Some(ty) = ty else {
                    catch_all = Some(handler);
                    break;
                };
                if typed.iter().all(|&(earlier, _)| earlier != ty) {
                    typed.push((ty, handler));
                }
            }
            if typed.is_empty() && catch_all.is_none() {
                continue;
            }
            tries.push((cut[0] as u32, (cut[1] - cut[0]) as u32, lists.len()));
            lists.sleb(typed.len() as i64 * if catch_all.is_some() { -1 } else { 1 });
            for (ty, handler) in typed {
                lists.uleb(ty).uleb(handler as u32);
            }
            if let Some(handler) = catch_all {
                lists.uleb(handler as u32);
            }
        }

        let mut out = Bytes::default();
        out.u16(self.method.registers).u16(self.method.argument_words()).u16(outs);
        out.u16(tries.len() as u32).u32(debug_info).u32(code.len() / 2).extend(&code.0);
        if !tries.is_empty() {
            let mut count = Bytes::default();
            count.uleb(tries.len() as u32);
            out.align();
            for (start, length, list) in tries {
                out.u32(start).u16(length).u16(count.len() + list);
            }
            out.extend(&count.0).extend(&lists.0);
        }
        Ok(out)
    }

    fn encode(&self, out: &mut Bytes, pool: &Pool<'a>, pc: i64, item: &Item<'a>) -> Encoded<()> {
        match item {
            Item::Label(_) | Item::Line(_) | Item::Catch { .. } => {}
            Item::Instruction { opcode, registers, operand } => {
                let bits = self.instruction(pool, pc, *opcode, registers, operand.as_ref())?;
                out.extend(&bits.to_le_bytes()[..2 * opcode.units()]);
            }
            Item::PackedSwitch { first_key, targets } => {
                out.u16(0x100).u16(targets.len() as u32).u32(*first_key as u32);
                self.switch_targets(out, pc, targets.iter().copied())?;
            }
            Item::SparseSwitch { cases } => {
                out.u16(0x200).u16(cases.len() as u32);
                for &(key, _) in cases {
                    out.u32(key as u32);
                }
                self.switch_targets(out, pc, cases.iter().map(|case| case.1))?;
            }
            Item::ArrayData { width, elements } => {
                out.u16(0x300).u16(*width as u32).u32(elements.len() as u32);
                for element in elements {
                    out.extend(element.to_le_bytes().get(..*width).ok_or("too wide")?);
                }
                out.0.resize(out.0.len().next_multiple_of(2), 0);
            }
        }
        Ok(())
    }

    /// Targets are relative to the switch that uses the payload.
    fn switch_targets(
        &self,
        out: &mut Bytes,
        payload: i64,
        targets: impl Iterator<Item = &'a str>,
    ) -> Encoded<()> {
        let user = self.items().find(|(.., item)| {
            matches!(item, Item::Instruction { operand: Some(Operand::Label(label)), .. }
                if self.labels.get(label) == Some(&payload))
        });
        let switch = user.ok_or("no switch uses this table")?.0;
        for target in targets {
            out.u32((self.label(target)? - switch) as u32);
        }
        Ok(())
    }

    fn instruction(
        &self,
        pool: &Pool<'a>,
        pc: i64,
        opcode: Opcode,
        registers: &[u32],
        operand: Option<&Operand<'a>>,
    ) -> Encoded<u128> {
        let index =
            |bits| unsigned(operand.and_then(|o| pool.index(o)).ok_or("expected a name")?, bits);
        let count = registers.len() as u32;
        let (mut bits, mut shift, mut unused) = (opcode.byte.into(), 8, registers.iter().copied());
        for &field in opcode.format {
            let value = match (field, operand) {
                (Field::Zero(_), _) => 0,
                (Field::Register(bits), _) => {
                    unsigned(unused.next().ok_or("too few registers")?, bits)?
                }
                // `const` also takes the unsigned spelling of its bits.
                (Field::Literal(32), Some(&Operand::Number(n @ 0..=0xffff_ffff)))
                    if opcode.byte == 0x14 =>
                {
                    n as u128
                }
                (Field::Literal(bits), Some(&Operand::Number(n))) => signed(n, bits)?,
                (Field::High(bits), Some(&Operand::Number(n)))
                    if n.trailing_zeros() >= bits - 16 =>
                {
                    (n >> (bits - 16)) as u16 as u128
                }
                (Field::Branch(bits), Some(Operand::Label(to))) => {
                    signed(self.label(to)? - pc, bits)?
                }
                (Field::Index(bits), _) => index(bits)?,
                (Field::List, _) => {
                    let mut value = u128::from(count) << 4 | index(16)? << 8;
                    for (shift, register) in [24, 28, 32, 36, 0].into_iter().zip(&mut unused) {
                        value |= unsigned(register, 4)? << shift;
                    }
                    value
                }
                (Field::Range, _) => {
                    let first = unused.by_ref().min().unwrap_or(0);
                    unsigned(count, 8)? | index(16)? << 8 | unsigned(first, 16)? << 24
                }
                _ => return Err("missing or unsuitable operand".into()),
            };
            bits |= value << shift;
            shift += field.bits();
        }
        if unused.next().is_some() { Err("too many registers".into()) } else { Ok(bits) }
    }
}
