//! The records of classes and their methods.

use rustc_hash::FxHashMap;

use super::ClassInput;
use crate::bytes::put_words;
use crate::format::MethodRecord;

/// Where the class records lie. Classes without any code, such as interfaces, differ only in
/// status and length, so those of one status all use the record of the longest.
pub(super) struct ClassLayout<'a, T> {
    /// The classes whose records are written, in order.
    written: Vec<&'a ClassInput<T>>,
    /// The offset of every class's record.
    pub offsets: Vec<usize>,
    pub size: usize,
}

impl<'a, T> ClassLayout<'a, T> {
    pub fn new(classes: &[&'a ClassInput<T>]) -> Self {
        let has_code = |class: &ClassInput<T>| class.methods.iter().any(|m| m.compiled().is_some());
        let mut longest = FxHashMap::default();
        for (index, class) in classes.iter().enumerate().filter(|(_, class)| !has_code(class)) {
            let longest = longest.entry(class.status).or_insert(index);
            if class.methods.len() > classes[*longest].methods.len() {
                *longest = index;
            }
        }
        let owner = |index: usize| {
            if has_code(classes[index]) { index } else { longest[&classes[index].status] }
        };
        let mut layout = Self { written: Vec::new(), offsets: vec![0; classes.len()], size: 0 };
        for index in (0..classes.len()).filter(|&index| owner(index) == index) {
            layout.written.push(classes[index]);
            layout.offsets[index] = layout.size;
            layout.size += 4 + classes[index].methods.len() * MethodRecord::SIZE;
        }
        for index in 0..classes.len() {
            layout.offsets[index] = layout.offsets[owner(index)];
        }
        layout
    }

    /// `compiled` yields the record of each method that has code.
    pub fn write(&self, mut compiled: impl Iterator<Item = MethodRecord>) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.size);
        for class in &self.written {
            put_words(&mut out, &[class.status as u32]);
            for method in &class.methods {
                let record = method.compiled().and_then(|_| compiled.next());
                record.unwrap_or(MethodRecord::NO_CODE).write(&mut out);
            }
        }
        out
    }
}
