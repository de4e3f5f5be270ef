//! The command's allocator, called directly.

#[path = "../../src/allocator.rs"]
mod allocator;

use std::alloc::{GlobalAlloc, Layout};

use allocator::CachingAllocator;

/// A block whose every byte is `filling`. Its address is a number, so that it can change threads.
struct Block {
    address: usize,
    layout: Layout,
    filling: u8,
}

impl Block {
    fn fill(pointer: *mut u8, layout: Layout, filling: u8) -> Self {
        assert!(!pointer.is_null() && pointer.addr().is_multiple_of(layout.align()));
        // SAFETY: The block has just been allocated with this layout.
        unsafe { pointer.write_bytes(filling, layout.size()) };
        Self {
            address: pointer.expose_provenance(),
            layout,
            filling,
        }
    }

    fn pointer(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }
}

/// # Safety
///
/// The first `length` bytes at `pointer` must be allocated and initialised.
unsafe fn assert_filled(pointer: *mut u8, length: usize, filling: u8) {
    // SAFETY: The caller vouches for the bytes.
    let bytes = unsafe { std::slice::from_raw_parts(pointer, length) };
    assert!(bytes == vec![filling; length]);
}

/// Allocates, resizes and frees blocks at random, and returns those that are left.
fn churn(mut blocks: Vec<Block>, seed: u64) -> Vec<Block> {
    let mut random = fastrand::Rng::with_seed(seed);
    for _ in 0..20_000 {
        // Sizes lie about the edges of the classes, up to twice the largest that is cached.
        let size = (random.usize(4..=8) << random.usize(..16)) + random.usize(..3) - 1;
        let filling = random.u8(1..);

        // SAFETY: No size is zero, and a block is only used with its own layout until it is freed.
        unsafe {
            if blocks.len() < random.usize(1..300) {
                let layout = Layout::from_size_align(size, 1 << random.usize(..7)).unwrap();
                let pointer = CachingAllocator.alloc_zeroed(layout);
                assert_filled(pointer, size, 0);
                blocks.push(Block::fill(pointer, layout, filling));
                continue;
            }
            let old = blocks.swap_remove(random.usize(..blocks.len()));
            assert_filled(old.pointer(), old.layout.size(), old.filling);
            if random.bool() {
                CachingAllocator.dealloc(old.pointer(), old.layout);
                continue;
            }
            let pointer = CachingAllocator.realloc(old.pointer(), old.layout, size);
            assert_filled(pointer, size.min(old.layout.size()), old.filling);
            let layout = Layout::from_size_align(size, old.layout.align()).unwrap();
            blocks.push(Block::fill(pointer, layout, filling));
        }
    }
    blocks
}

#[test]
fn blocks_never_overlap_and_outlive_the_threads_that_made_them() {
    let mut blocks = Vec::new();
    for seed in 0..3 {
        blocks = std::thread::spawn(move || churn(blocks, seed))
            .join()
            .unwrap();
    }
}
