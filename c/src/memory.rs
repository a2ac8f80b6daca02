//! The caller's memory. A struct that may grow comes with its size, so that a program and a library
//! of different ages understand each other.

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use crate::status::{MyriadStatus, Outcome, invalid, required};

/// Far above any struct, so that a larger size is a mistake.
const MAX_STRUCT_BYTES: usize = 4096;

/// A struct that C may fill in.
///
/// # Safety
///
/// Every pattern of bits must be a valid value: it holds numbers, raw pointers and optional
/// functions, and no `bool`, enum or reference.
pub unsafe trait Plain: Copy {}

fn checked<T>(pointer: *mut T, size: usize, name: &str) -> Outcome<NonNull<u8>> {
    let pointer = required(NonNull::new(pointer.cast()), name)?;
    match size {
        1..=MAX_STRUCT_BYTES => Ok(pointer),
        _ => Err(invalid(format_args!(
            "the size of `{name}` must be from 1 to {MAX_STRUCT_BYTES} bytes, not {size}"
        ))),
    }
}

/// A struct of the caller's, to be read.
pub(crate) struct Source<'a> {
    bytes: &'a [MaybeUninit<u8>],
    name: &'static str,
}

impl Source<'_> {
    /// `pointer` is null, or has `size` bytes to read.
    pub(crate) unsafe fn new<T>(
        pointer: *const T,
        size: usize,
        name: &'static str,
    ) -> Outcome<Self> {
        let start = checked(pointer.cast_mut(), size, name)?;
        // SAFETY: the caller promises these bytes.
        let bytes = unsafe { std::slice::from_raw_parts(start.as_ptr().cast(), size) };
        Ok(Self { bytes, name })
    }

    /// Fields that the caller lacks are zero. Those that the library lacks must be.
    pub(crate) fn read<T: Plain>(&self) -> Outcome<T> {
        let (known, unknown) = self.bytes.split_at(self.bytes.len().min(size_of::<T>()));
        // SAFETY: the header asks that structs be zeroed before they are filled in.
        let unknown = unsafe { unknown.assume_init_ref() };
        if unknown.iter().any(|&byte| byte != 0) {
            return Err(invalid(format_args!(
                "`{}` sets more than the {} bytes that this library knows",
                self.name,
                size_of::<T>()
            )));
        }
        let mut value = MaybeUninit::<T>::zeroed();
        // SAFETY: `known` is no longer than a `T`, and any bits make a `Plain` value.
        unsafe {
            (known.as_ptr()).copy_to_nonoverlapping(value.as_mut_ptr().cast(), known.len());
            Ok(value.assume_init())
        }
    }
}

/// The struct at `pointer`, which is as for [`Source::new`]. Null stands for all zeroes.
pub(crate) unsafe fn or_zeroes<T: Plain>(
    pointer: *const T,
    size: usize,
    name: &'static str,
) -> Outcome<T> {
    // SAFETY: any bits make a `Plain` value, and the caller promises the rest.
    unsafe {
        match pointer.is_null() {
            true => Ok(std::mem::zeroed()),
            false => Source::new(pointer, size, name)?.read(),
        }
    }
}

/// A struct of the caller's, to be filled in.
pub(crate) struct Target<'a> {
    start: NonNull<u8>,
    size: usize,
    memory: PhantomData<&'a mut [u8]>,
}

impl Target<'_> {
    /// `pointer` is null, or has `size` bytes to write.
    pub(crate) unsafe fn new<T>(pointer: *mut T, size: usize, name: &str) -> Outcome<Self> {
        Ok(Self {
            start: checked(pointer, size, name)?,
            size,
            memory: PhantomData,
        })
    }

    /// Writes as much of `value` as fits, and zeroes what is left over.
    pub(crate) fn write<T: Copy>(self, value: T) -> MyriadStatus {
        let known = self.size.min(size_of::<T>());
        // SAFETY: both writes stay within `size`, and the read within `value`.
        unsafe {
            (self.start.as_ptr()).copy_from_nonoverlapping((&raw const value).cast(), known);
            self.start.add(known).write_bytes(0, self.size - known);
        }
        MyriadStatus::Ok
    }

    /// The same, or `Empty` if there is no value.
    pub(crate) fn offer<T: Copy>(self, value: Option<T>) -> MyriadStatus {
        value.map_or(MyriadStatus::Empty, |value| self.write(value))
    }
}

/// Writes the first `capacity` of `values` to `array`, which is null or has that many elements of
/// `size` bytes. Returns how many values there were.
pub(crate) unsafe fn fill<T: Copy>(
    array: *mut T,
    size: usize,
    capacity: usize,
    mut values: impl Iterator<Item = T>,
) -> Outcome<usize> {
    if capacity > 0 {
        checked(array, size, "array")?;
    }
    if capacity.saturating_mul(size) > isize::MAX as usize {
        return Err(invalid(format_args!("no array holds {capacity} elements")));
    }
    let mut written = 0;
    for value in values.by_ref().take(capacity) {
        // SAFETY: `written` is less than `capacity`.
        unsafe { Target::new(array.byte_add(written * size), size, "array") }?.write(value);
        written += 1;
    }
    Ok(written + values.count())
}

/// `pointer` is null, or has `count` elements. With none, it may be null.
pub(crate) unsafe fn slice<'a, T>(pointer: *const T, count: usize, name: &str) -> Outcome<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    required(NonNull::new(pointer.cast_mut()), name)?;
    if count.saturating_mul(size_of::<T>()) > isize::MAX as usize {
        return Err(invalid(format_args!("`{name}` cannot be {count} long")));
    }
    // SAFETY: the caller promises these elements.
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// `pointer` is null, or a string that ends with a zero byte.
pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Outcome<&'a str> {
    required(NonNull::new(pointer.cast_mut()), name)?;
    // SAFETY: the caller promises the string.
    let text = unsafe { CStr::from_ptr(pointer) }.to_str();
    text.map_err(|error| invalid(format_args!("`{name}` is not UTF-8: {error}")))
}
