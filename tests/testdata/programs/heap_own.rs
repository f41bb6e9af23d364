// With --cfg own, it gets its memory from a pool.
#[cfg(own)]
mod pool {
    use std::alloc::{GlobalAlloc, Layout};
    use std::cell::UnsafeCell;
    use std::sync::atomic::{AtomicUsize, Ordering};

    struct Pool(UnsafeCell<[u8; 1 << 16]>, AtomicUsize);

    unsafe impl Sync for Pool {}

    unsafe impl GlobalAlloc for Pool {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            let used = self.1.fetch_add(layout.size() + layout.align(), Ordering::Relaxed);
            let start = (self.0.get() as *mut u8).add(used);
            start.add(start.align_offset(layout.align()))
        }

        unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
    }

    #[global_allocator]
    static POOL: Pool = Pool(UnsafeCell::new([0; 1 << 16]), AtomicUsize::new(0));
}

fn main() {
    println!("{}", std::env::args().count());
}
