//! A table whose entries, and the memory for them, appear on first use.

use std::sync::OnceLock;

const PAGE: usize = 64;

type Page<T> = Box<[OnceLock<T>; PAGE]>;

pub(crate) struct LazyTable<T> {
    pages: Box<[OnceLock<Page<T>>]>,
}

impl<T> LazyTable<T> {
    pub fn new(length: u32) -> Self {
        let pages = (length as usize).div_ceil(PAGE);
        LazyTable { pages: (0..pages).map(|_| OnceLock::new()).collect() }
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&T> {
        self.pages.get(index / PAGE)?.get()?[index % PAGE].get()
    }

    /// The entry at `index`, or `None` if that is well out of range. `compute` may use the table,
    /// and threads that race each run it, so it must always give the same answer.
    #[inline]
    pub fn get_or(&self, index: usize, compute: impl FnOnce() -> T) -> Option<&T> {
        self.get(index).or_else(|| self.fill(index, compute))
    }

    #[cold]
    fn fill(&self, index: usize, compute: impl FnOnce() -> T) -> Option<&T> {
        let page = self.pages.get(index / PAGE)?;
        let page = page.get_or_init(|| Box::new([const { OnceLock::new() }; PAGE]));
        let value = compute();
        Some(page[index % PAGE].get_or_init(|| value))
    }
}
