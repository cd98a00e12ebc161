//! Gives framehop a C interface, for framehop_session.cc. It is called as samply calls it.
//!
//! Without the standard library, it needs nothing of the C library but the allocator.
#![no_std]

extern crate alloc;

use alloc::{boxed::Box, string::String};
use core::alloc::{GlobalAlloc, Layout};
use core::ops::Range;
use core::slice;

use framehop::aarch64::{CacheAarch64, UnwindRegsAarch64, UnwinderAarch64};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, Module, Unwinder};

extern "C" {
    fn abort() -> !;
    fn aligned_alloc(alignment: usize, size: usize) -> *mut u8;
    fn free(memory: *mut u8);
}

struct Malloc;

unsafe impl GlobalAlloc for Malloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        aligned_alloc(layout.align(), layout.pad_to_align().size())
    }
    unsafe fn dealloc(&self, memory: *mut u8, _layout: Layout) {
        free(memory)
    }
}

#[global_allocator]
static ALLOCATOR: Malloc = Malloc;

#[panic_handler]
fn panic(_info: &core::panic::PanicInfo) -> ! {
    unsafe { abort() }
}

type Bytes = &'static [u8];

#[repr(C)]
pub struct Section {
    address: u64,
    size: u64,
    bytes: *const u8,
}

impl Section {
    fn range(&self) -> Option<Range<u64>> {
        (self.size != 0).then(|| self.address..self.address + self.size)
    }
    unsafe fn bytes(&self) -> Option<Bytes> {
        (self.size != 0).then(|| slice::from_raw_parts(self.bytes, self.size as usize))
    }
}

#[repr(C)]
pub struct File {
    bias: u64,
    code_start: u64,
    code_end: u64,
    text: Section,
    eh_frame: Section,
    eh_frame_header: Section,
}

#[repr(C)]
pub struct Sample {
    pc: u64,
    fp: u64,
    lr: u64,
    stack: Section,
}

pub enum Session {
    X86_64(UnwinderX86_64<Bytes>, CacheX86_64),
    Aarch64(UnwinderAarch64<Bytes>, CacheAarch64),
}

#[no_mangle]
pub unsafe extern "C" fn framehop_open(
    is_aarch64: bool,
    files: *const File,
    count: usize,
) -> Box<Session> {
    let mut session = match is_aarch64 {
        true => Session::Aarch64(UnwinderAarch64::new(), CacheAarch64::new()),
        false => Session::X86_64(UnwinderX86_64::new(), CacheX86_64::new()),
    };
    for file in (0..count).map(|index| &*files.add(index)) {
        let sections = ExplicitModuleSectionInfo {
            text_svma: file.text.range(),
            text: file.text.bytes(),
            eh_frame_svma: file.eh_frame.range(),
            eh_frame: file.eh_frame.bytes(),
            eh_frame_hdr_svma: file.eh_frame_header.range(),
            eh_frame_hdr: file.eh_frame_header.bytes(),
            ..Default::default()
        };
        let code = file.code_start..file.code_end;
        let module = Module::new(String::new(), code, file.bias, sections);
        match &mut session {
            Session::X86_64(unwinder, _) => unwinder.add_module(module),
            Session::Aarch64(unwinder, _) => unwinder.add_module(module),
        }
    }
    Box::new(session)
}

#[no_mangle]
pub extern "C" fn framehop_close(_session: Box<Session>) {}

fn walk<U: Unwinder>(
    (unwinder, cache): (&U, &mut U::Cache),
    registers: U::UnwindRegs,
    sample: &Sample,
    addresses: &mut [u64],
) -> (usize, bool) {
    let stack = unsafe { sample.stack.bytes() }.unwrap_or_default();
    let mut read_word = |address: u64| {
        let offset = address.wrapping_sub(sample.stack.address) as usize;
        let word = stack.get(offset..).and_then(<[u8]>::first_chunk);
        word.map(|bytes| u64::from_le_bytes(*bytes)).ok_or(())
    };
    let mut frames = unwinder.iter_frames(sample.pc, registers, cache, &mut read_word);
    for (count, address) in addresses.iter_mut().enumerate() {
        match frames.next() {
            Ok(Some(frame)) => *address = frame.address(),
            end => return (count, end.is_ok()),
        }
    }
    (addresses.len(), false)
}

/// `size` is the room in `addresses`, and becomes their number. Returns whether the walk ended
/// without an error, which samply takes for a complete stack.
#[no_mangle]
pub unsafe extern "C" fn framehop_unwind(
    session: &mut Session,
    sample: &Sample,
    addresses: *mut u64,
    size: &mut usize,
) -> bool {
    let addresses = slice::from_raw_parts_mut(addresses, *size);
    let sp = sample.stack.address;
    let (count, is_complete) = match session {
        Session::X86_64(unwinder, cache) => {
            let registers = UnwindRegsX86_64::new(sample.pc, sp, sample.fp);
            walk((&*unwinder, cache), registers, sample, addresses)
        }
        Session::Aarch64(unwinder, cache) => {
            let registers = UnwindRegsAarch64::new(sample.lr, sp, sample.fp);
            walk((&*unwinder, cache), registers, sample, addresses)
        }
    };
    *size = count;
    is_complete
}
