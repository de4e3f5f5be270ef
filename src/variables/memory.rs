//! Finds out how much memory the process may use, for the default of `shoal_memory_limit`.

use std::sync::LazyLock;

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

/// The memory that a machine is taken to have if it does not say.
const ASSUMED_MEMORY: u64 = 1 << 30;

/// The least of the machine's memory, the limits of the process's cgroup and of those above it, and
/// half of what `ulimit` allows, in bytes.
pub static USABLE_MEMORY: LazyLock<u64> = LazyLock::new(|| {
    let machine = machine_memory().unwrap_or(ASSUMED_MEMORY);

    // `ulimit` counts address space, and the threads' stacks take much of that without using it.
    machine.min(resource_limit() / 2)
});

fn machine_memory() -> Option<u64> {
    let only_ram = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let mut system = System::new_with_specifics(only_ram).ok()?;
    let cgroup = own_cgroup_limit(&mut system).unwrap_or(u64::MAX);
    Some(system.total_memory().min(cgroup)).filter(|&bytes| bytes > 0)
}

fn own_cgroup_limit(system: &mut System) -> Option<u64> {
    let pid = sysinfo::get_current_pid().ok()?;
    let only_this = ProcessesToUpdate::Some(&[pid]);
    let _ = system.refresh_processes_specifics(only_this, false, ProcessRefreshKind::nothing());

    // A container may hide the process's own cgroup, and show its limits at the root.
    let own = system
        .process(pid)
        .and_then(|process| process.cgroup_limits());
    Some(own.or_else(|| system.cgroup_limits())?.total_memory)
}

/// The lesser of `ulimit -v` and `ulimit -d`.
#[cfg(unix)]
fn resource_limit() -> u64 {
    let resources = [rlimit::Resource::AS, rlimit::Resource::DATA];
    let limits = resources
        .iter()
        .filter_map(|resource| resource.get_soft().ok());
    limits.min().unwrap_or(u64::MAX)
}

#[cfg(not(unix))]
fn resource_limit() -> u64 {
    u64::MAX
}
