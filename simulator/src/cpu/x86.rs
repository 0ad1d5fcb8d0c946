//! 32-bit x86 with SSE2.

use unicorn_engine::{
    Arch, Mode, Prot, RegisterX86, TlbEntry, TlbType, Unicorn, uc_error, uc_reg_write, uc_x86_mmr,
};

use super::{Done, Engine, Exit, Meter, Model, RETURN_FLOAT, Registers, WIDE_JUNK};
use crate::Options;
use crate::memory::{APP_OAT, Access, FLOAT_RESULT, Memory, SYSTEM_TABLE, THREAD, access};

/// The trap is two `nop`s and `int 0x80`.
pub const MODEL: Model =
    Model { create, prepare, trap: 0x80cd_9090, link_register: None, write, read };

const CORE: [(usize, RegisterX86); 7] = {
    use RegisterX86::*;
    [(0, EAX), (1, ECX), (2, EDX), (3, EBX), (5, EBP), (6, ESI), (7, EDI)]
};

fn create(_: &Options) -> Result<Engine, uc_error> {
    let mut engine = Unicorn::new_with_data(Arch::X86, Mode::MODE_32, Meter::default())?;
    engine.ctl_exits_enable()?;
    Ok(engine)
}

fn prepare(engine: &mut Engine, memory: &mut Memory, options: &Options) -> Done {
    engine.ctl_set_tlb_type(TlbType::VIRTUAL)?;
    engine.add_tlb_hook(1, 0, |_, paddr, _| {
        let more = if access(paddr as u32)? == Access::Code { Prot::EXEC } else { Prot::WRITE };
        Some(TlbEntry { paddr, perms: Prot::READ | more })
    })?;
    let (fld_double, ret) = ([0xdd, 0x05], [0xc3]);
    let code = [&fld_double[..], &FLOAT_RESULT.to_le_bytes(), &ret].concat();
    memory.bytes_mut(RETURN_FLOAT, code.len() as u32).copy_from_slice(&code);
    // fs takes its base from a descriptor. Once one segment is loaded, ss needs one too.
    const WRITABLE_4_GIB: u64 = 0x00cf_9300_0000_ffff;
    let table = uc_x86_mmr { selector: 0, base: SYSTEM_TABLE.into(), limit: 23, flags: 0 };
    // SAFETY: `uc_x86_mmr` is the type that this register takes.
    unsafe {
        uc_reg_write(engine.get_handle(), RegisterX86::GDTR.into(), (&raw const table).cast())
    }
    .and(Ok(()))?;
    for (selector, segment, base) in
        [(8, RegisterX86::SS, 0), (16, RegisterX86::FS, u64::from(THREAD))]
    {
        let descriptor = WRITABLE_4_GIB | (base & 0xff_ffff) << 16 | (base >> 24) << 56;
        memory.store(SYSTEM_TABLE + selector, 8, descriptor);
        engine.reg_write(segment, selector.into())?;
    }
    if options.count_instructions {
        engine.add_code_hook(APP_OAT.start.into(), APP_OAT.end.into(), |engine, _, _| {
            engine.get_data_mut().instructions += 1;
        })?;
    }
    Ok(())
}

fn write(
    engine: &mut Engine,
    memory: &mut Memory,
    registers: &Registers,
    flags: u64,
    link: Option<u32>,
) -> Done {
    for (number, id) in CORE {
        engine.reg_write(id, registers.core[number].into())?;
    }
    for (id, &low) in (RegisterX86::XMM0 as i32..).zip(&registers.fp[..8]) {
        engine.reg_write_long(id, [low, WIDE_JUNK].map(u64::to_le_bytes).as_flattened())?;
    }
    // Carry, zero, sign and overflow, beside the bit that is always set.
    engine.reg_write(RegisterX86::EFLAGS, 2 | flags & 1 | (flags & 6) << 5 | (flags & 8) << 8)?;
    let mut sp = registers.sp;
    if let Some(link) = link {
        sp -= 4;
        memory.set(sp, 0, link);
    }
    engine.reg_write(RegisterX86::ESP, sp.into())
}

fn read(engine: &Engine, memory: &Memory, registers: &mut Registers, exit: &Exit) -> Done {
    for (number, id) in CORE {
        registers.core[number] = engine.reg_read(id)? as u32;
    }
    registers.sp = engine.reg_read(RegisterX86::ESP)? as u32;
    match exit {
        Exit::Call(_) | Exit::TracedCall | Exit::NativeCall => {
            registers.pc = memory.get(registers.sp, 0);
            registers.sp = registers.sp.wrapping_add(4);
        }
        Exit::Return | Exit::TracedReturn => {
            let xmm0 = engine.reg_read_long(RegisterX86::XMM0)?;
            registers.fp[0] = u64::from_le_bytes(xmm0.as_chunks().0[0]);
        }
        Exit::Unresponsive | Exit::Trap(_) => {}
    }
    Ok(())
}
