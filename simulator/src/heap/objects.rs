//! Making, reading and writing objects.

use art_abi::layout::{array, object, string};

use super::{Lifetime, State};
use crate::classes::ClassId;
use crate::fault::{Check, Run};
use crate::memory::{FREED, HEAP};
use crate::vm::{THIN_LOCK_ID, Vm};

const LOCKED: u32 = THIN_LOCK_ID << object::LOCK_OWNER_SHIFT;
/// One more hold, in a thin lock word.
const RELOCKED: u32 = 1 << 19;

impl Vm<'_> {
    /// Room for an object whose class may not exist yet.
    pub fn allocate_raw(&mut self, size: u64, lifetime: Lifetime) -> Run<u32> {
        match self.heap.allocate(&mut self.memory, size, lifetime) {
            Some(object) => Ok(object),
            None if size < 4096 => Err(Check::Load.fails("the simulator's heap is full")),
            None => Err(self.throw("OutOfMemoryError", format!("Failed to allocate {size} bytes"))),
        }
    }

    pub fn allocate(&mut self, class: ClassId, size: u64, lifetime: Lifetime) -> Run<u32> {
        let object = self.allocate_raw(size, lifetime)?;
        self.memory.set(object, object::CLASS, self[class].address);
        self.record_allocation(object);
        Ok(object)
    }

    /// Makes the collector scan an immortal object.
    pub fn add_holder(&mut self, object: u32) {
        self.heap.holders.push(object);
    }

    pub fn new_object(&mut self, class: ClassId) -> Run<u32> {
        self.allocate(class, self[class].object_size.into(), Lifetime::Mortal)
    }

    pub fn new_array(&mut self, class: ClassId, length: i32, lifetime: Lifetime) -> Run<u32> {
        self.check_array_length(length)?;
        let width = self[class].element_width();
        let size = u64::from(data_offset(width)) + u64::from(width) * length as u64;
        let array = self.allocate(class, size, lifetime)?;
        self.memory.set(array, array::LENGTH, length as u32);
        Ok(array)
    }

    pub fn check_array_length(&mut self, length: i32) -> Run<()> {
        if length < 0 { Err(self.throw("NegativeArraySizeException", length)) } else { Ok(()) }
    }

    pub fn clone_object(&mut self, original: u32) -> Run<u32> {
        let class = self.class_of(original)?;
        let size = match self[class].component {
            Some(_) => self.element_address(original, class, self.length(original)) - original,
            None => self[class].object_size,
        };
        let copy = self.allocate(class, size.into(), Lifetime::Mortal)?;
        let header = object::SIZE as u32;
        self.copy_fields(original + header, copy + header, size - header);
        if self[class].finalizable {
            self.heap.finalizable.push(copy);
        }
        Ok(copy)
    }

    /// Copies bytes that may hold references.
    pub fn copy_fields(&mut self, from: u32, to: u32, count: u32) {
        self.memory.copy(from, to, count);
        self.heap.seen.bytes_mut(to, count).copy_from_slice(self.memory.bytes(to, count));
    }

    /// Stores a reference on the runtime's behalf, which needs no card.
    #[inline]
    pub fn set_reference(&mut self, holder: u32, offset: i32, value: u32) {
        self.memory.set(holder, offset, value);
        self.heap.seen.set(holder, offset, value);
    }

    /// The class of what must be a live object.
    #[inline]
    pub fn class_of(&self, object: u32) -> Run<ClassId> {
        let header = self.memory.get(object, object::CLASS);
        match self.class_at.get(&header) {
            Some(&class) if self.heap.state(object) != State::Nothing => Ok(class),
            _ if object == FREED || header == FREED && HEAP.contains(&object) => {
                Err(Check::MissingRoot.fails(format!("{object:#x} comes from a freed object")))
            }
            _ => Err(Check::Entrypoint.fails(format!("{object:#x} is not an object"))),
        }
    }

    /// The class whose `Class` object must be at `address`.
    pub fn class_from(&self, address: u32) -> Run<ClassId> {
        let class = self.class_at.get(&address).copied();
        class.ok_or_else(|| Check::Entrypoint.fails(format!("{address:#x} is not a class")))
    }

    pub fn holds_references(&self, class: ClassId) -> bool {
        matches!(*self[class].descriptor, [b'[', b'[' | b'L', ..])
    }

    #[inline]
    pub fn length(&self, array: u32) -> u32 {
        self.memory.get(array, array::LENGTH)
    }

    #[inline]
    pub fn element_address(&self, array: u32, class: ClassId, index: u32) -> u32 {
        let width = self[class].element_width();
        array + data_offset(width) + width * index
    }

    /// Copies a `fill-array-data` payload.
    pub fn fill_array(&mut self, array: u32, payload: &[u8]) -> Run<()> {
        if array == 0 {
            return Err(self.throw("NullPointerException", "null array in FILL_ARRAY_DATA"));
        }
        let class = self.class_of(array)?;
        let (header, data) = payload.split_at(8);
        let width = self[class].element_width();
        if header[..4] != [0, 3, width as u8, 0] {
            return Err(Check::Entrypoint.fails("the array data does not suit the array"));
        }
        let (length, count) = (self.length(array), data.len() as u32 / width);
        if count > length {
            let message = format!("failed FILL_ARRAY_DATA; length={length}, index={count}");
            return Err(self.throw("ArrayIndexOutOfBoundsException", message));
        }
        let start = self.element_address(array, class, 0);
        self.memory.bytes_mut(start, data.len() as u32).copy_from_slice(data);
        Ok(())
    }

    pub fn new_string(&mut self, units: &[u16], lifetime: Lifetime) -> Run<u32> {
        let (chars, string) = (self.core_class("[C")?, self.core_class("Ljava/lang/String;")?);
        let chars = self.new_array(chars, units.len() as i32, lifetime)?;
        for (at, &unit) in (chars + array::DATA as u32..).step_by(2).zip(units) {
            self.memory.store(at, 2, unit.into());
        }
        let string = self.allocate(string, self[string].object_size.into(), lifetime)?;
        self.set_reference(string, string::VALUE, chars);
        self.memory.set(string, string::COUNT, units.len() as u32);
        Ok(string)
    }

    pub fn new_text(&mut self, text: &str) -> Run<u32> {
        self.new_string(&Vec::from_iter(text.encode_utf16()), Lifetime::Mortal)
    }

    /// The one immortal string with these characters.
    pub fn intern(&mut self, units: Vec<u16>) -> Run<u32> {
        if let Some(&string) = self.interned.get(&units) {
            return Ok(string);
        }
        let string = self.new_string(&units, Lifetime::Immortal)?;
        self.interned.insert(units, string);
        Ok(string)
    }

    /// The characters of what must be a string.
    pub fn units(&self, string: u32) -> Run<impl ExactSizeIterator<Item = u16>> {
        if *self[self.class_of(string)?].descriptor != *b"Ljava/lang/String;" {
            return Err(Check::Entrypoint.fails(format!("{string:#x} is not a string")));
        }
        let field = |offset| self.memory.get(string, offset);
        let first = field(string::VALUE) + array::DATA as u32 + 2 * field(string::OFFSET);
        let bytes = self.memory.bytes(first, 2 * field(string::COUNT));
        Ok(bytes.as_chunks().0.iter().map(|&unit| u16::from_le_bytes(unit)))
    }

    pub fn text(&self, string: u32) -> Run<String> {
        Ok(char::decode_utf16(self.units(string)?).map(|c| c.unwrap_or('?')).collect())
    }

    pub fn compare_strings(&self, a: u32, b: u32) -> Run<i32> {
        let (a, b) = (self.units(a)?, self.units(b)?);
        let by_length = a.len() as i32 - b.len() as i32;
        Ok(a.zip(b)
            .map(|(a, b)| i32::from(a) - i32::from(b))
            .find(|&d| d != 0)
            .unwrap_or(by_length))
    }

    pub fn index_of(&self, string: u32, wanted: u32, start: i32) -> Run<i32> {
        let start = start.max(0);
        let found = self.units(string)?.skip(start as usize).position(|c| u32::from(c) == wanted);
        Ok(found.map_or(-1, |at| start + at as i32))
    }

    pub fn holds_lock(&self, object: u32) -> Run<bool> {
        self.class_of(object)?;
        match self.memory.get(object, object::LOCK) {
            0 => Ok(false),
            word if word % RELOCKED == LOCKED => Ok(true),
            word => Err(Check::Monitor.fails(format!("{word:#x} is not this thread's lock word"))),
        }
    }

    pub fn lock(&mut self, object: u32) -> Run<()> {
        let step = if self.holds_lock(object)? { RELOCKED } else { LOCKED };
        let word = self.memory.get(object, object::LOCK).checked_add(step);
        let word = word.ok_or_else(|| Check::Load.fails("the simulator cannot inflate a lock"))?;
        self.memory.set(object, object::LOCK, word);
        Ok(())
    }

    pub fn require_lock(&mut self, object: u32) -> Run<()> {
        if self.holds_lock(object)? {
            return Ok(());
        }
        Err(self.throw("IllegalMonitorStateException", "object not locked by thread"))
    }

    pub fn unlock(&mut self, object: u32) -> Run<()> {
        self.require_lock(object)?;
        let word = self.memory.get(object, object::LOCK);
        self.memory.set(object, object::LOCK, word.saturating_sub(RELOCKED));
        Ok(())
    }
}

fn data_offset(element_width: u32) -> u32 {
    (if element_width == 8 { array::WIDE_DATA } else { array::DATA }) as u32
}
