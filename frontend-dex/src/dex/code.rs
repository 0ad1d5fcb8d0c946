//! Method bodies: their header, exception tables and payloads.

use super::bytes::{records, tail};
use super::{Cursor, DexFile, TypeIdx, u16_at, u32_at};

/// The body of a method. A *pc* counts 16-bit code units from its first instruction.
#[derive(Clone, Copy, Debug)]
pub struct CodeItem<'a> {
    /// The number of registers.
    pub registers: u16,
    /// How many of them, at the top, hold the arguments.
    pub ins: u16,
    /// The most argument words that a call in it passes.
    pub outs: u16,
    /// The offset of its line numbers, or 0.
    pub debug_info_offset: u32,
    /// The code units, in little-endian order.
    pub units: &'a [[u8; 2]],
    tries: &'a [[u8; 8]],
    /// From the handler lists to the end of the file.
    handlers: &'a [u8],
}

/// A range of instructions and their exception handlers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TryItem {
    /// The first pc.
    pub start: u32,
    /// The pc after the last.
    pub end: u32,
    /// The argument for [`CodeItem::handlers`].
    pub handlers: u16,
}

/// One `catch` or `finally`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    /// What it catches; `None` is everything.
    pub ty: Option<TypeIdx>,
    /// Where it starts.
    pub pc: u32,
}

/// The handlers of a try range, in the order that they are tried.
#[derive(Clone, Debug)]
pub struct Handlers<'a> {
    cursor: Cursor<'a>,
    typed: u32,
    catch_all: bool,
}

impl<'a> Handlers<'a> {
    fn new(mut cursor: Cursor<'a>) -> Self {
        // The size counts the typed handlers, and is negated or 0 if a catch-all follows them.
        let size = cursor.sleb();
        Handlers { cursor, typed: cursor.clamp(size.unsigned_abs()), catch_all: size <= 0 }
    }

    fn end(mut self) -> Cursor<'a> {
        self.by_ref().for_each(drop);
        self.cursor
    }
}

impl Iterator for Handlers<'_> {
    type Item = Handler;

    fn next(&mut self) -> Option<Handler> {
        let ty = if self.typed > 0 {
            self.typed -= 1;
            Some(TypeIdx(self.cursor.uleb()))
        } else if std::mem::take(&mut self.catch_all) {
            None
        } else {
            return None;
        };
        Some(Handler { ty, pc: self.cursor.uleb() })
    }
}

/// The cases of a switch.
#[derive(Clone, Copy, Debug)]
pub struct SwitchTable<'a> {
    pc: u32,
    first_key: Option<i32>,
    keys: &'a [[u8; 4]],
    targets: &'a [[u8; 4]],
}

impl<'a> SwitchTable<'a> {
    /// Each key with the pc to which it leads.
    pub fn cases(self) -> impl ExactSizeIterator<Item = (i32, u32)> + Clone + use<'a> {
        self.targets.iter().enumerate().map(move |(i, &offset)| {
            let key = match self.first_key {
                Some(first) => first.wrapping_add(i as i32),
                None => i32::from_le_bytes(self.keys[i]),
            };
            (key, self.pc.wrapping_add(u32::from_le_bytes(offset)))
        })
    }
}

/// The elements of a `fill-array-data`.
#[derive(Clone, Copy, Debug)]
pub struct ArrayData<'a> {
    /// The bytes in each element.
    pub width: u16,
    /// The number of elements.
    pub count: u32,
    /// The elements, in little-endian order.
    pub data: &'a [u8],
    /// The elements after their eight-byte header, which is the form that the runtime takes.
    pub payload: &'a [u8],
}

pub(super) const PACKED_SWITCH: u16 = 0x100;
pub(super) const SPARSE_SWITCH: u16 = 0x200;
pub(super) const ARRAY_DATA: u16 = 0x300;

impl<'a> DexFile<'a> {
    /// The body at `offset`; `None` if that is 0, or if the body does not fit in the file.
    #[inline]
    pub fn code_item(&self, offset: u32) -> Option<CodeItem<'a>> {
        let bytes = tail(self.bytes(), offset as usize);
        let header = bytes.first_chunk::<{ CodeItem::HEADER_SIZE }>().filter(|_| offset != 0)?;
        let units = records(bytes, header.len(), u32_at(header, 12) as usize)?;
        let (tries, handlers) = match usize::from(u16_at(header, 6)) {
            0 => (&[][..], &[][..]),
            count => {
                let at = header.len() + 2 * units.len().next_multiple_of(2);
                (records(bytes, at, count)?, tail(bytes, at + 8 * count))
            }
        };
        Some(CodeItem {
            registers: u16_at(header, 0),
            ins: u16_at(header, 2),
            outs: u16_at(header, 4),
            debug_info_offset: u32_at(header, 8),
            units,
            tries,
            handlers,
        })
    }
}

fn try_item(record: &[u8; 8]) -> TryItem {
    let start = u32_at(record, 0);
    let end = start.saturating_add(u16_at(record, 4).into());
    TryItem { start, end, handlers: u16_at(record, 6) }
}

impl<'a> CodeItem<'a> {
    /// The bytes of a code item that come before its instructions.
    pub const HEADER_SIZE: usize = 16;

    /// The length in code units.
    #[inline]
    pub fn unit_count(&self) -> u32 {
        self.units.len() as u32
    }

    /// The code unit at `pc`, or 0 past the end.
    #[inline]
    pub fn unit(&self, pc: u32) -> u16 {
        self.units.get(pc as usize).map_or(0, |&unit| u16::from_le_bytes(unit))
    }

    /// The try ranges, which ascend and do not overlap.
    pub fn tries(&self) -> impl ExactSizeIterator<Item = TryItem> + use<'a> {
        self.tries.iter().map(try_item)
    }

    /// The try range that covers `pc`.
    pub fn try_at(&self, pc: u32) -> Option<TryItem> {
        let index = self.tries.partition_point(|record| try_item(record).end <= pc);
        self.tries.get(index).map(try_item).filter(|item| item.start <= pc)
    }

    /// The handlers that a [`TryItem`] names.
    pub fn handlers(&self, offset: u16) -> Handlers<'a> {
        Handlers::new(Cursor::new(self.handlers, offset.into()))
    }

    /// Every list of handlers, used or not, with its offset.
    pub fn handler_lists(&self) -> impl ExactSizeIterator<Item = (usize, Handlers<'a>)> + use<'a> {
        let mut cursor = Cursor::new(self.handlers, 0);
        let count = cursor.uleb();
        (0..cursor.clamp(count)).map(move |_| {
            let (offset, handlers) = (cursor.position, Handlers::new(cursor));
            cursor = handlers.clone().end();
            (offset, handlers)
        })
    }

    /// The bytes that the whole item takes, or would take if the file did not end first.
    pub(crate) fn size(&self) -> usize {
        if self.tries.is_empty() {
            return Self::HEADER_SIZE + 2 * self.units.len();
        }
        let lists = self.handler_lists().last().map_or(1, |(_, list)| list.end().position);
        Self::HEADER_SIZE + 2 * self.units.len().next_multiple_of(2) + 8 * self.tries.len() + lists
    }

    fn payload(&self, pc: u32, signature: u16) -> Option<&'a [u8]> {
        let bytes = self.units.get(pc as usize..)?.as_flattened();
        if !pc.is_multiple_of(2) || u16_at(bytes, 0) != signature {
            return None;
        }
        Some(bytes)
    }

    /// The table of the [`Insn::Switch`](super::Insn::Switch) at `pc`, unless it is malformed.
    pub fn switch_table(&self, pc: u32, payload: u32, packed: bool) -> Option<SwitchTable<'a>> {
        let bytes = self.payload(payload, if packed { PACKED_SWITCH } else { SPARSE_SWITCH })?;
        let count = usize::from(u16_at(bytes, 2));
        let keys = records(bytes, 4, if packed { 1 } else { count })?;
        let targets = records(bytes, 4 + 4 * keys.len(), count)?;
        let first_key = packed.then(|| i32::from_le_bytes(keys[0]));
        Some(SwitchTable { pc, first_key, keys, targets })
    }

    /// The elements at `payload`, unless they are malformed.
    pub fn array_data(&self, payload: u32) -> Option<ArrayData<'a>> {
        let bytes = self.payload(payload, ARRAY_DATA)?;
        let (width, count) = (u16_at(bytes, 2), u32_at(bytes, 4));
        let size = usize::try_from(8 + u64::from(width) * u64::from(count)).ok()?;
        let payload = bytes.get(..size)?;
        Some(ArrayData { width, count, data: &payload[8..], payload })
    }
}
