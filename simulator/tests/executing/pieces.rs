//! Fragments of machine code, from which to build a method without the compiler.

use art_abi::Isa;

/// The same step for each processor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Piece {
    thumb2: &'static [u8],
    x86: &'static [u8],
}

impl Piece {
    pub fn bytes(self, isa: Isa) -> &'static [u8] {
        match isa {
            Isa::Thumb2 => self.thumb2,
            Isa::X86 => self.x86,
        }
    }
}

/// Builds a 32-byte frame that saves two registers.
pub const PROLOGUE: Piece = Piece {
    // push {r5, r6, lr}; sub sp, #20; str r0, [sp]
    thumb2: b"\x60\xb5\x85\xb0\x00\x90",
    // push esi; push ebp; sub esp, 20; mov [esp], eax
    x86: b"\x56\x55\x83\xec\x14\x89\x04\x24",
};

pub const STORE_RECEIVER: Piece = Piece {
    // str r1, [sp, #36]
    thumb2: b"\x09\x91",
    // mov [esp+36], ecx
    x86: b"\x89\x4c\x24\x24",
};

/// Allocates a `Main`, which is type 0.
pub const ALLOCATE: Piece = Piece {
    // movs r0, #0; ldr r1, [sp]; ldr lr, [r9, #344]; blx lr
    thumb2: b"\x00\x20\x00\x99\xd9\xf8\x58\xe1\xf0\x47",
    // xor eax, eax; mov ecx, [esp]; call dword ptr fs:[344]
    x86: b"\x31\xc0\x8b\x0c\x24\x64\xff\x15\x58\x01\x00\x00",
};

pub const KEEP_AND_LOCK: Piece = Piece {
    // mov r5, r0; ldr lr, [r9, #464]; blx lr
    thumb2: b"\x05\x46\xd9\xf8\xd0\xe1\xf0\x47",
    // mov ebp, eax; call dword ptr fs:[464]
    x86: b"\x89\xc5\x64\xff\x15\xd0\x01\x00\x00",
};

pub const STORE_FIELD: Piece = Piece {
    // str r0, [r5, #8]
    thumb2: b"\xa8\x60",
    // mov [ebp+8], eax
    x86: b"\x89\x45\x08",
};

pub const MARK_CARD: Piece = Piece {
    // ldr r1, [r9, #8]; lsrs r2, r5, #7; strb r1, [r1, r2]
    thumb2: b"\xd9\xf8\x08\x10\xea\x09\x89\x54",
    // mov ecx, fs:[8]; mov edx, ebp; shr edx, 7; mov [ecx+edx], cl
    x86: b"\x64\x8b\x0d\x08\x00\x00\x00\x89\xea\xc1\xea\x07\x88\x0c\x11",
};

pub const POLL: Piece = Piece {
    // ldr lr, [r9, #604]; blx lr
    thumb2: b"\xd9\xf8\x5c\xe2\xf0\x47",
    // call dword ptr fs:[604]
    x86: b"\x64\xff\x15\x5c\x02\x00\x00",
};

/// Goes round 100 times without a poll.
pub const SHORT_LOOP: Piece = Piece {
    // movs r6, #100; 1: subs r6, #1; bne 1b
    thumb2: b"\x64\x26\x01\x3e\xfd\xd1",
    // mov esi, 100; 1: dec esi; jne 1b
    x86: b"\xbe\x64\x00\x00\x00\x4e\x75\xfd",
};

pub const DIVIDE_BY_ZERO: Piece = Piece {
    // ldr lr, [r9, #616]; blx lr
    thumb2: b"\xd9\xf8\x68\xe2\xf0\x47",
    // call dword ptr fs:[616]
    x86: b"\x64\xff\x15\x68\x02\x00\x00",
};

pub const UNLOCK: Piece = Piece {
    // mov r0, r5; ldr lr, [r9, #468]; blx lr
    thumb2: b"\x28\x46\xd9\xf8\xd4\xe1\xf0\x47",
    // mov eax, ebp; call dword ptr fs:[468]
    x86: b"\x89\xe8\x64\xff\x15\xd4\x01\x00\x00",
};

pub const RETURN_FIELD: Piece = Piece {
    // ldr r0, [r5, #8]; add sp, #20; pop {r5, r6, pc}
    thumb2: b"\xa8\x68\x05\xb0\x60\xbd",
    // mov eax, [ebp+8]; add esp, 20; pop ebp; pop esi; ret
    x86: b"\x8b\x45\x08\x83\xc4\x14\x5d\x5e\xc3",
};

pub const ENDLESS_LOOP: Piece = Piece {
    // 1: b 1b
    thumb2: b"\xfe\xe7",
    // 1: jmp 1b
    x86: b"\xeb\xfe",
};

pub const MISALIGN: Piece = Piece {
    // sub sp, #8
    thumb2: b"\x82\xb0",
    // sub esp, 8
    x86: b"\x83\xec\x08",
};

/// Moves the stack pointer 8 KiB below the stack's end.
pub const ENTER_RESERVE: Piece = Piece {
    // ldr r0, [r9, #16]; sub r0, r0, #8192; mov sp, r0
    thumb2: b"\xd9\xf8\x10\x00\xa0\xf5\x00\x50\x85\x46",
    // mov esp, fs:[16]; sub esp, 8192
    x86: b"\x64\x8b\x25\x10\x00\x00\x00\x81\xec\x00\x20\x00\x00",
};

pub const ENDLESS_PUSH: Piece = Piece {
    // 1: push {r0}; b 1b
    thumb2: b"\x01\xb4\xfd\xe7",
    // 1: push eax; jmp 1b
    x86: b"\x50\xeb\xfd",
};

pub const CLOBBER_UNSAVED: Piece = Piece {
    // movs r7, #0
    thumb2: b"\x00\x27",
    // xor edi, edi
    x86: b"\x31\xff",
};

/// Uses a register that the last call was free to overwrite.
pub const LOAD_FROM_SCRATCH: Piece = Piece {
    // ldr r0, [r2]
    thumb2: b"\x10\x68",
    // mov eax, [ebx]
    x86: b"\x8b\x03",
};

pub const LOAD_FROM_NULL: Piece = Piece {
    // movs r0, #0; ldr r0, [r0, #8]
    thumb2: b"\x00\x20\x80\x68",
    // xor eax, eax; mov eax, [eax+8]
    x86: b"\x31\xc0\x8b\x40\x08",
};
