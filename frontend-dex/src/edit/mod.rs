//! The copy of a dex file that an OAT file embeds, and that the runtime interprets and verifies.
//!
//! The copy always says that it is dex 035, the only version that the runtime opens. If any method
//! is edited, the file is laid out afresh, so the offset of any item may change.

mod code;
mod layout;

use std::borrow::Cow;

use sha1::{Digest, Sha1};

pub use self::code::{Edit, needs_barrier, pc_shift};
use crate::dex::{DexFile, header};
use crate::link::MethodId;

/// An edited file, which borrows what it can of the original.
#[derive(Clone, Debug)]
pub struct Edited<'a> {
    pieces: Vec<Cow<'a, [u8]>>,
}

impl Edited<'_> {
    /// The bytes, in order.
    pub fn pieces(&self) -> Vec<&[u8]> {
        self.pieces.iter().map(|piece| &**piece).collect()
    }
}

/// The file with at most one edit to each of the given methods of its own.
///
/// # Panics
///
/// If a method is widened for which [`pc_shift`] gives `None`, or if there are edits and
/// [`DexFile::parse`] would refuse the file.
pub fn apply<'a>(file: &DexFile<'a>, edits: &[(MethodId, Edit)]) -> Edited<'a> {
    let mut pieces = if edits.is_empty() {
        let (header, rest) = file.bytes().split_at(header::SIZE);
        vec![header.into(), rest.into()]
    } else {
        layout::rebuild(file, code::rewrite(file, edits))
    };
    let (header, rest) = pieces.split_first_mut().expect("the header is a piece");
    // Neither the checksum nor the signature covers the version.
    header.to_mut()[header::VERSION..][..3].copy_from_slice(b"035");
    if !edits.is_empty() {
        seal_pieces(header.to_mut(), &Vec::from_iter(rest.iter().map(|piece| &**piece)));
    }
    Edited { pieces }
}

/// Whether a compiler changed a dex file that an OAT file records with this checksum.
pub fn was_edited(dex: &[u8], location_checksum: u32) -> bool {
    header::compute_checksum(dex, &[]) != location_checksum
        && crc32fast::hash(dex) != location_checksum
}

/// Brings the signature and checksum in a dex file's header up to date.
pub fn seal(dex: &mut [u8]) {
    seal_pieces(dex, &[]);
}

fn seal_pieces(head: &mut [u8], rest: &[&[u8]]) {
    if let Some((start, signed)) = head.split_at_mut_checked(header::FILE_SIZE) {
        let digest = rest.iter().fold(Sha1::new_with_prefix(signed), Digest::chain_update);
        start[header::SIGNATURE..].copy_from_slice(&digest.finalize());
        let checksum = header::compute_checksum(head, rest);
        crate::dex::set_u32(head, header::CHECKSUM, checksum);
    }
}
