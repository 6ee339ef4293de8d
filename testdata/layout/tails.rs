#![allow(dead_code)]
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

pub struct Point { x: u32, y: u32, z: u64 }
pub struct Packet<T: ?Sized> { id: u32, kind: u16, body: T }
pub struct Text { length: u32, kind: u8, text: str }
pub struct Nest { first: u64, packet: Packet<[u16]> }
pub trait Shape {}

#[no_mangle] pub fn shared(p: &Arc<[Point]>) -> u64 { p[2].z }
#[no_mangle] pub fn counted(p: &Rc<str>) -> u8 { if p.len() > 20 { p.as_bytes()[20] } else { 0 } }
#[no_mangle] pub fn borrowed(p: &RefCell<[Point]>) -> u32 { unsafe { (&*p.as_ptr())[1].y } }
#[no_mangle] pub fn boxed(p: &Box<Text>, i: usize) -> u8 { p.text.as_bytes()[i] }
#[no_mangle] pub fn nested(p: &Nest, i: usize) -> u16 { p.packet.body[i] }
#[no_mangle] pub fn sized(p: &[Packet<u8>]) -> u8 { p[1].body }
#[no_mangle] pub fn dynamic(p: &Packet<dyn Shape>) -> u16 { p.kind }

#[repr(i8)] pub enum Small { Down(u8) = -2, Up = 100 }
#[repr(i64)] pub enum Long { Down(u8) = -70000, Up = 200 }
#[repr(u8)] pub enum Unsigned { Low(u8) = 1, High = 254 }
#[repr(i128)] pub enum Wide { Down(u8) = -5, Up = (1 << 64) + 5 }
#[no_mangle] pub fn tags(_: &Small, _: &Long, _: &Unsigned, _: &Wide) {}
