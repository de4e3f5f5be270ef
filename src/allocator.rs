//! The command's allocator: mimalloc, behind a small cache of the blocks that each thread freed last.
//!
//! An operator allocates and frees the same few vectors for every batch. mimalloc hands out all the
//! free blocks of a page before it reuses one, and by then a scan has pushed that one out of the
//! processor's cache. So each size of block has a stack here, and the block that was freed last is the
//! next to be used. `docs/performance.md` gives the gain.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::{Cell, OnceCell};
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mimalloc::MiMalloc;

/// Every cached block has this alignment, which is also the step between the smallest sizes.
const ALIGNMENT: usize = 16;

/// Larger blocks are not cached. This holds a batch of 128-bit values.
const MAX_BLOCK_BYTES: usize = 128 << 10;

/// The most blocks of one size that a thread keeps.
const STACK_DEPTH: usize = 16;

/// The most bytes that a thread keeps. A cache that would grow past this is emptied.
const MAX_CACHED_BYTES: usize = 1 << 20;

/// Only this many threads have a cache at once, so that a server's many connections hold no memory
/// back. The workers start first, and so are among them.
const MAX_CACHES: usize = 32;

static CACHES_IN_USE: AtomicUsize = AtomicUsize::new(0);

const CLASS_COUNT: usize = SizeClass::holding(MAX_BLOCK_BYTES).number + 1;

pub struct CachingAllocator;

/// The requests that get blocks of one size. There are four classes between two powers of two, as in
/// mimalloc, so rounding up wastes no more than it would there.
#[derive(Clone, Copy)]
struct SizeClass {
    number: usize,
    bytes: usize,
}

impl SizeClass {
    #[inline]
    const fn holding(size: usize) -> Self {
        // Sizes up to 128 go in steps of 16, those up to 256 in steps of 32, and so on.
        let last_byte = size - 1;
        let doublings = (last_byte | (4 * ALIGNMENT)).ilog2() - (4 * ALIGNMENT).ilog2();
        let step = ALIGNMENT << doublings;
        Self {
            number: 4 * doublings as usize + last_byte / step,
            bytes: (last_byte / step + 1) * step,
        }
    }

    /// The class of a request, unless it goes straight to mimalloc.
    #[inline]
    fn of(size: usize, alignment: usize) -> Option<Self> {
        (size <= MAX_BLOCK_BYTES && alignment <= ALIGNMENT).then(|| Self::holding(size))
    }

    #[inline]
    fn layout(self) -> Layout {
        Layout::from_size_align(self.bytes, ALIGNMENT).expect("a class is small")
    }
}

/// The free blocks of one class, of which the first `len` are valid.
struct Stack {
    len: Cell<usize>,
    block_bytes: Cell<usize>,
    blocks: [Cell<*mut u8>; STACK_DEPTH],
}

struct ThreadCache {
    /// Whether this is one of the [`MAX_CACHES`]. That is decided when the thread first frees a block.
    is_in_use: OnceCell<bool>,
    bytes: Cell<usize>,
    stacks: [Stack; CLASS_COUNT],
}

thread_local! {
    static CACHE: ThreadCache = const { ThreadCache::new() };
}

impl ThreadCache {
    const fn new() -> Self {
        Self {
            is_in_use: OnceCell::new(),
            bytes: Cell::new(0),
            stacks: [const {
                Stack {
                    len: Cell::new(0),
                    block_bytes: Cell::new(0),
                    blocks: [const { Cell::new(ptr::null_mut()) }; STACK_DEPTH],
                }
            }; CLASS_COUNT],
        }
    }

    #[inline]
    fn take(&self, class: SizeClass) -> Option<*mut u8> {
        let stack = &self.stacks[class.number];
        let top = stack.len.get().checked_sub(1)?;
        stack.len.set(top);
        self.bytes.set(self.bytes.get() - class.bytes);
        Some(stack.blocks[top].get())
    }

    /// Keeps a free block if its stack has room, and returns whether it did.
    #[inline]
    fn keep(&self, class: SizeClass, block: *mut u8) -> bool {
        if !self.is_in_use.get_or_init(claim_cache) {
            return false;
        }

        // Starting afresh rids the cache of the sizes that an earlier query used.
        if self.bytes.get() + class.bytes > MAX_CACHED_BYTES {
            self.empty();
        }
        let stack = &self.stacks[class.number];
        let Some(place) = stack.blocks.get(stack.len.get()) else {
            return false;
        };
        place.set(block);
        stack.len.set(stack.len.get() + 1);
        stack.block_bytes.set(class.bytes);
        self.bytes.set(self.bytes.get() + class.bytes);
        true
    }

    #[cold]
    fn empty(&self) {
        for stack in &self.stacks {
            for block in &stack.blocks[..stack.len.take()] {
                let class = SizeClass::holding(stack.block_bytes.get());
                // SAFETY: mimalloc gave the block for its class's layout, and only this stack had it.
                unsafe { MiMalloc.dealloc(block.get(), class.layout()) };
            }
        }
        self.bytes.set(0);
    }
}

impl Drop for ThreadCache {
    fn drop(&mut self) {
        self.empty();
        if self.is_in_use.get() == Some(&true) {
            CACHES_IN_USE.fetch_sub(1, Relaxed);
        }
    }
}

/// Counts one more cache as in use, unless all are, and returns whether it did.
fn claim_cache() -> bool {
    let one_more = |count: usize| (count < MAX_CACHES).then_some(count + 1);
    CACHES_IN_USE
        .fetch_update(Relaxed, Relaxed, one_more)
        .is_ok()
}

// SAFETY: A request that has a class always gets a block that mimalloc made for the class's layout, which
// is at least as large and as aligned as the request. Its owner frees it with the same size and
// alignment, and so under the same class. It is then on one thread's stack, or back with mimalloc, which
// takes a block from any thread. Every other request is passed on unchanged. Nothing here allocates, and
// a thread whose cache has been dropped does without it.
unsafe impl GlobalAlloc for CachingAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(class) = SizeClass::of(layout.size(), layout.align()) else {
            // SAFETY: The caller has the same duties to mimalloc as to this allocator.
            return unsafe { MiMalloc.alloc(layout) };
        };
        match CACHE.try_with(|cache| cache.take(class)) {
            Ok(Some(block)) => block,
            // SAFETY: No class has the size zero.
            _ => unsafe { MiMalloc.alloc(class.layout()) },
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let Some(class) = SizeClass::of(layout.size(), layout.align()) else {
            // SAFETY: mimalloc gave the block for this very layout.
            return unsafe { MiMalloc.dealloc(block, layout) };
        };
        if CACHE.try_with(|cache| cache.keep(class, block)) != Ok(true) {
            // SAFETY: mimalloc gave the block for its class's layout.
            unsafe { MiMalloc.dealloc(block, class.layout()) };
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The layout is the caller's, and a block that is not null has room for it.
        unsafe {
            if SizeClass::of(layout.size(), layout.align()).is_none() {
                return MiMalloc.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let class_bytes =
            |size: usize| SizeClass::of(size, layout.align()).map(|class| class.bytes);
        match (class_bytes(layout.size()), class_bytes(new_size)) {
            // SAFETY: mimalloc gave the block for this very layout.
            (None, None) => unsafe { MiMalloc.realloc(block, layout, new_size) },
            (old_bytes, new_bytes) if old_bytes == new_bytes => block,
            // SAFETY: The caller vouches for the new size. The two blocks are distinct, and each has room
            // for the bytes that are copied.
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, layout.size().min(new_size));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}
