//! Thread-local allocation, in each kind of process that it may find itself in.

use art_abi::libart::{Symbol, heap, mapping, runtime, space, stack};
use frontend_dex::dex::DexFile;
use oatmill::{Pass, Passes};
use simulator::differential::Build;
use simulator::{Allocations, Options, Process, Structure};

use crate::programs::programs;

/// Runs a program for so many rounds, in each process and on each processor.
fn run_in(
    processes: impl IntoIterator<Item = Process> + Clone,
    passes: Passes,
    rounds: u32,
    is_right: impl Fn(Allocations) -> bool,
) {
    let program = &programs("sem-allocation")[0];
    for isa in crate::ISAS {
        let build = Build { passes, ..Build::new(isa) };
        let file = build.compile(&DexFile::parse(&program.dex).unwrap()).unwrap();
        for process in processes.clone() {
            let options =
                Options { process, arguments: vec![rounds.to_string()], ..Options::default() };
            let outcome = simulator::run_oat(&file, &options)
                .unwrap_or_else(|fault| panic!("{isa:?}, {process:?}: {fault}"));
            assert_eq!(outcome.output, program.expected, "{isa:?}, {process:?}");
            assert!(
                is_right(outcome.allocations),
                "{isa:?}, {process:?}: {:?}",
                outcome.allocations
            );
        }
    }
}

fn refuses(processes: impl IntoIterator<Item = Process> + Clone) {
    // Only the process's record stays mapped.
    run_in(processes, Passes::ALL, 1, |it| it.fast == 0 && it.pages <= 1);
}

#[test]
fn most_objects_come_from_the_lists() {
    run_in([Process::Usual], Passes::ALL, 20, |it| it.fast > 3 * it.slow && it.pages == 2);
}

#[test]
fn a_full_allocation_stack_loses_no_chunk() {
    run_in([Process::CrowdedStack], Passes::ALL, 20, |it| {
        it.full_stacks > 10 && it.fast > 3 * it.slow && it.waiting_bytes < 200_000
    });
}

#[test]
fn dead_threads_leave_nothing_behind() {
    run_in([Process::ShortLivedThreads], Passes::ALL, 40, |it| {
        it.fast > it.slow && it.pages <= 3 && it.waiting_bytes < 200_000
    });
}

#[test]
fn it_stops_at_once_for_the_runtimes_tools() {
    run_in([Process::Counting, Process::Tracking], Passes::ALL, 3, |it| {
        it.fast > 0 && it.fast_after_collecting == 0
    });
}

#[test]
fn it_can_be_switched_off() {
    let passes = Passes::ALL.with(Pass::FastAllocation, false);
    run_in([Process::Usual], passes, 1, |it| it.fast == 0 && it.pages == 0);
}

#[test]
fn it_stays_off_in_the_zygote_and_beside_another_version() {
    refuses([Process::Zygote, Process::OtherVersion]);
}

#[test]
fn it_refuses_a_library_without_its_symbols() {
    refuses(Symbol::ALL.iter().copied().map(Process::Without).chain([Process::NoHeader]));
}

#[test]
fn it_refuses_a_library_with_another_layout() {
    use Structure::*;
    let fields: [(Structure, &[i32]); 5] = [
        (Runtime, &[runtime::ROLE, runtime::HEAP, runtime::COUNTS_ALLOCATIONS]),
        (Heap, &[heap::SPACE, heap::IS_CONCURRENT, heap::GROWTH_LIMIT, heap::FOOTPRINT]),
        (Space, &[space::BEGIN, space::END, space::BYTES[0], space::OBJECTS[1], space::LOCK]),
        (Stack, &[stack::MAPPING, stack::LENGTH, stack::ENTRIES, stack::CAPACITY]),
        (Mapping, &[mapping::BEGIN, mapping::SIZE]),
    ];
    let grown =
        fields.into_iter().flat_map(|(of, at)| at.iter().map(move |&at| Process::Grown(of, at)));
    let late = [heap::CONCURRENT_START, heap::BYTES, heap::ALLOCATION_STACK];
    let late = late.map(|at| Process::Grown(Heap, at));
    refuses(grown.chain(late).chain([Process::Footers, Process::SwappedStacks]));
}
