//! Finds every class and method of an image, by walking its objects.
//!
//! Objects lie one after another from the end of the header, each rounded up to 8 bytes, and an
//! object's class tells its size. Following references instead would miss the runtime's own methods
//! and some mirandas, which no class lists.

use art_abi::ClassStatus;
use art_abi::layout::{array, class, method, object, root};

use super::BootImage;
use crate::bytes::FormatError;
use crate::format::ImageHeader;

/// What every object's address is a multiple of.
pub(crate) const OBJECT_ALIGNMENT: u32 = 8;

/// The dex index of a method that the runtime has made for itself.
const RUNTIME_METHOD: u32 = u32::MAX;

/// The size of an array's elements, by `Primitive::Type`: references, then `ZBCSIJFD`.
const ELEMENT_SIZES: [u32; 9] = [4, 1, 1, 2, 2, 4, 8, 4, 8];

/// A `Class` object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeapClass {
    /// Its address.
    pub address: u32,
    /// The position of its dex file on the boot class path; `None` for arrays and primitives.
    pub dex: Option<usize>,
    /// Its type in that file.
    pub type_index: u32,
    /// Whether its initialiser has run.
    pub initialized: bool,
}

/// An `ArtMethod` object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeapMethod {
    /// Its address.
    pub address: u32,
    /// The class that declares it; `None` for the runtime's own methods.
    pub class: Option<HeapClass>,
    /// Its index in that class's dex file.
    pub dex_index: u32,
    /// Its access flags.
    pub flags: u32,
    /// Its entry point.
    pub code: u32,
}

/// What an image's heap holds, by ascending address.
#[derive(Clone, Debug, Default)]
pub struct ImageHeap {
    /// How many objects there are of all kinds.
    pub objects: usize,
    /// The classes.
    pub classes: Vec<HeapClass>,
    /// The methods.
    pub methods: Vec<HeapMethod>,
}

impl BootImage {
    /// Walks the heap, and fails at the first object that makes no sense.
    pub fn heap(&self) -> Result<ImageHeap, FormatError> {
        let &ImageHeader { base, size, roots, .. } = self.header();
        let class_of = |object| self.field(object, object::CLASS);
        let method_class = self.element(roots, root::RESOLUTION_METHOD).and_then(class_of);
        let (Some(method_class), Some(class_class), Some(end)) =
            (method_class, method_class.and_then(class_of), base.checked_add(size))
        else {
            return Err(self.invalid("array of image roots", roots));
        };

        let mut heap = ImageHeap::default();
        let mut address = base.saturating_add(ImageHeader::SIZE as u32);
        while address < end {
            let invalid = || self.invalid("object", address);
            let class = class_of(address).filter(|&class| class_of(class) == Some(class_class));
            let class = class.ok_or_else(invalid)?;
            let (size, least) = if class == class_class {
                heap.classes.push(self.heap_class(address).ok_or_else(invalid)?);
                (self.field(address, class::CLASS_SIZE), class::STATICS)
            } else if class == method_class {
                heap.methods.push(self.heap_method(address).ok_or_else(invalid)?);
                (self.instance_size(address, class), method::SIZE)
            } else {
                (self.instance_size(address, class), object::SIZE)
            };
            let fits = |&size: &u32| (least as u32..=end - address).contains(&size);
            let size = size.filter(fits).ok_or_else(invalid)?;
            address = (address + size).checked_next_multiple_of(OBJECT_ALIGNMENT).unwrap_or(end);
            heap.objects += 1;
        }
        Ok(heap)
    }

    /// The error for a structure at `address` that holds something impossible.
    pub(crate) fn invalid(&self, what: &'static str, address: u32) -> FormatError {
        FormatError::Invalid { what, offset: address.wrapping_sub(self.header().base) as usize }
    }

    fn instance_size(&self, object: u32, class: u32) -> Option<u32> {
        let component = self.field(class, class::COMPONENT_TYPE)?;
        if component == 0 {
            return self.field(class, class::OBJECT_SIZE);
        }
        let element = *ELEMENT_SIZES.get(self.field(component, class::PRIMITIVE_TYPE)? as usize)?;
        let data = if element == 8 { array::WIDE_DATA } else { array::DATA };
        self.field(object, array::LENGTH)?.checked_mul(element)?.checked_add(data as u32)
    }

    fn heap_class(&self, address: u32) -> Option<HeapClass> {
        let mut files = 0..self.dex_files().len();
        let dex = match self.field(address, class::DEX_CACHE)? {
            0 => None,
            cache => Some(files.find(|&dex| self.dex_cache(dex) == Some(cache))?),
        };
        Some(HeapClass {
            address,
            dex,
            type_index: self.field(address, class::TYPE_INDEX)?,
            initialized: self.field(address, class::STATUS)? == ClassStatus::Initialized as u32,
        })
    }

    fn heap_method(&self, address: u32) -> Option<HeapMethod> {
        let dex_index = self.field(address, method::DEX_INDEX)?;
        let class = match dex_index {
            RUNTIME_METHOD => None,
            _ => Some(self.heap_class(self.field(address, method::DECLARING_CLASS)?)?),
        };
        Some(HeapMethod {
            address,
            class,
            dex_index,
            flags: self.field(address, method::ACCESS_FLAGS)?,
            code: self.field(address, method::CODE)?,
        })
    }
}
