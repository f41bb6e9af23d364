// Panics in the way that the input's first byte says.
fn main() {
    let data = std::fs::read(std::env::args().nth(1).unwrap()).unwrap();
    let (table, n) = ([1u8, 2, 3], data[1] as usize);
    match data[0] {
        b'a' => println!("{}", table[n]),
        b'b' => panic!("no such field: {}", n),
        b'c' => std::thread::spawn(move || assert!(n == 0)).join().unwrap(),
        b'd' => println!("{}", descend(n)),
        b'z' => drop(std::panic::catch_unwind(|| table[n])),
        _ => {}
    }
}

#[inline(never)]
fn descend(depth: usize) -> usize {
    if depth == 0 { 0 } else { std::hint::black_box(descend(depth + 1)) + 1 }
}
