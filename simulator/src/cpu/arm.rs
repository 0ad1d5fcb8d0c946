//! ARMv7 with VFP.

use art_abi::layout::thread::SUSPEND_INTERVAL;
use unicorn_engine::{Arch, ArmCpuModel, Mode, RegisterARM, RegisterARMCP, Unicorn, uc_error};

use super::{Done, Engine, Exit, Meter, Model, Registers};
use crate::Options;
use crate::memory::{APP_OAT, Access, JUNK, Memory, SECTION, SYSTEM_TABLE, access};

pub const MODEL: Model = Model {
    create,
    prepare,
    trap: 0xef00_0000,
    link_register: Some(RegisterARM::LR as i32),
    write,
    read,
};

fn create(options: &Options) -> Result<Engine, uc_error> {
    let mut engine = Unicorn::new_with_data(Arch::ARM, Mode::THUMB, Meter::default())?;
    let model =
        if options.hardware_divide { ArmCpuModel::CORTEX_A15 } else { ArmCpuModel::CORTEX_A9 };
    engine.ctl_set_cpu_model(model as i32)?;
    engine.ctl_exits_enable()?;
    Ok(engine)
}

/// Permissions come from the guest's own MMU. Unicorn stores several times faster to pages that
/// cannot be executed, and its hooks for the purpose corrupt IT blocks.
fn prepare(engine: &mut Engine, memory: &mut Memory, options: &Options) -> Done {
    const FULL_ACCESS_SECTION: u32 = 0b11 << 10 | 0b10;
    const READ_ONLY: u32 = 1 << 15;
    const NEVER_EXECUTE: u32 = 1 << 4;
    for (slot, base) in (0..).step_by(4).zip((0..=u32::MAX).step_by(SECTION as usize)) {
        let limit = |access| if access == Access::Code { READ_ONLY } else { NEVER_EXECUTE };
        let entry = access(base).map_or(0, |access| base | FULL_ACCESS_SECTION | limit(access));
        memory.set(SYSTEM_TABLE, slot, entry);
    }
    // TTBR0, DACR with domain 0 checked, then SCTLR with the MMU on; in both security states.
    for (crn, set) in [(2, SYSTEM_TABLE), (3, 1), (1, 1)] {
        for sec in [0, 1] {
            let mut register =
                RegisterARMCP { cp: 15, is64: 0, sec, crn, crm: 0, opc1: 0, opc2: 0, val: 0 };
            engine.reg_read_arm_coproc(&mut register)?;
            register.val |= u64::from(set);
            engine.reg_write_arm_coproc(&register)?;
        }
    }
    engine.reg_write(RegisterARM::C1_C0_2, 0xf << 20)?;
    engine.reg_write(RegisterARM::FPEXC, 1 << 30)?;
    if options.collect_at_every_safepoint {
        // Cut each fresh countdown short, so that no poll is passed over.
        engine.add_block_hook(1, 0, |engine, _, _| {
            if engine.reg_read(RegisterARM::R4) == Ok(SUSPEND_INTERVAL as u64) {
                engine.reg_write(RegisterARM::R4, 1).expect("r4 exists");
            }
        })?;
    }
    if options.count_instructions {
        // A hook on each instruction would miss those that an IT block skips.
        engine.add_block_hook(
            APP_OAT.start.into(),
            APP_OAT.end.into(),
            |engine, start, size| {
                let code =
                    engine.mem_read_as_vec(start, size as usize).expect("running code is mapped");
                let mut at = 0;
                while let Some(&high_byte) = code.get(at + 1) {
                    at += if high_byte >= 0xe8 { 4 } else { 2 };
                    engine.get_data_mut().instructions += 1;
                }
            },
        )?;
    }
    Ok(())
}

fn write(
    engine: &mut Engine,
    _: &mut Memory,
    registers: &Registers,
    flags: u64,
    link: Option<u32>,
) -> Done {
    for (id, &value) in (RegisterARM::R0 as i32..).zip(&registers.core) {
        engine.reg_write(id, value.into())?;
    }
    for (id, &value) in (RegisterARM::D0 as i32..).zip(&registers.fp) {
        engine.reg_write(id, value)?;
    }
    engine.reg_write(RegisterARM::APSR_NZCV, flags << 28)?;
    engine.reg_write(RegisterARM::SP, registers.sp.into())?;
    engine.reg_write(RegisterARM::LR, link.unwrap_or(JUNK).into())
}

fn read(engine: &Engine, _: &Memory, registers: &mut Registers, exit: &Exit) -> Done {
    for (id, value) in (RegisterARM::R0 as i32..).zip(&mut registers.core) {
        *value = engine.reg_read(id)? as u32;
    }
    for (id, value) in (RegisterARM::D8 as i32..).zip(&mut registers.fp[8..]) {
        *value = engine.reg_read(id)?;
    }
    registers.sp = engine.reg_read(RegisterARM::SP)? as u32;
    if let Exit::Call(_) | Exit::TracedCall | Exit::NativeCall = exit {
        registers.pc = engine.reg_read(RegisterARM::LR)? as u32;
    }
    Ok(())
}
