//! The control-flow graph of one function.

use std::cell::OnceCell;
use std::ops::Range;

use smallvec::SmallVec;

use crate::answer::Block;
use crate::binary::{Binary, FunctionCode};
use crate::callee::Callees;
use crate::dominators::{Dominators, reverse_postorder};
use crate::sketch;
use fieldprof_isa::{Body, Control, Destination, Effort, Register};

#[derive(Debug, Default)]
pub(crate) struct Node {
    /// Indexes of its instructions; none for a hub, which stands for a table that many jumps share.
    pub operations: Range<u32>,
    pub successors: SmallVec<[u32; 2]>,
    pub predecessors: SmallVec<[u32; 2]>,
}

#[derive(Debug)]
pub(crate) struct Graph {
    pub blocks: Vec<Node>,
    pub block_of: Vec<u32>,
    pub entry: u32,
    /// Reverse postorder. Padding is left out.
    pub order: Vec<u32>,
    /// Each block's position in `order`.
    pub position: Vec<u32>,
    dominators: Dominators,
    post_dominators: OnceCell<Dominators>,
    effort: Effort,
}

impl Graph {
    pub fn new(
        binary: &dyn Binary,
        subject: &FunctionCode<'_>,
        body: &Body,
        callees: &Callees<'_>,
        effort: &Effort,
    ) -> Option<Self> {
        let entry = body.index_of(subject.entry)?;
        let jumps = jumps(binary, subject, body, effort);
        let falls_through = |index: usize| {
            let operation = &body.operations[index];
            let continues = match operation.control {
                Control::Call(_) => !callees.get(&(index as u32)).is_some_and(|callee| callee.never_returns),
                Control::Next | Control::Branch(_) | Control::Undecodable => true,
                Control::Jump(_) | Control::Return | Control::Trap => false,
            };
            continues && body.operations.get(index + 1).is_some_and(|next| next.address == operation.end())
        };
        let tables: Vec<Vec<u32>> = body
            .jump_tables
            .iter()
            .map(|table| table.targets.iter().filter_map(|&target| body.index_of(target)).collect())
            .collect();

        let count = body.operations.len();
        let mut starts: Vec<bool> =
            (0..=count).map(|index| index == 0 || !falls_through(index - 1)).collect();
        let ends = jumps.iter().map(|jump| jump.0 + 1);
        for index in
            jumps.iter().map(|jump| jump.1).chain(ends).chain(tables.iter().flatten().copied()).chain([entry])
        {
            starts[index as usize] = true;
        }
        let (mut blocks, mut block_of) = (Vec::<Node>::new(), Vec::with_capacity(count));
        for index in 0..count as u32 {
            match blocks.last_mut() {
                Some(block) if !starts[index as usize] => block.operations.end += 1,
                _ => blocks.push(Node { operations: index..index + 1, ..Node::default() }),
            }
            block_of.push(blocks.len() as u32 - 1);
        }

        let block = |index: u32| block_of[index as usize];
        let mut edges: Vec<_> = jumps.iter().map(|&(from, to)| (block(from), block(to))).collect();
        edges.extend(
            (0..)
                .zip(&blocks)
                .filter(|(_, node)| falls_through(node.operations.end as usize - 1))
                .map(|(at, _)| (at, at + 1)),
        );
        for (table, targets) in body.jump_tables.iter().zip(&tables) {
            let sources: Vec<_> = table.jumps.iter().map(|&jump| block(jump)).collect();
            fan_out(&sources, targets.iter().map(|&target| block(target)), &mut blocks, &mut edges);
        }
        let entry = block(entry);
        let stack_pointer = binary.architecture().registers().stack_pointer;
        let orphans = adopt_orphans(body, callees, stack_pointer, entry, &mut blocks, &mut edges);
        edges.sort_unstable();
        edges.dedup();
        edges.iter().for_each(|&(from, to)| blocks[from as usize].successors.push(to));

        let has_code = |&at: &u32| !is_padding(body, &blocks[at as usize]);
        let candidates = [entry].into_iter().chain(orphans).chain((0..blocks.len() as u32).filter(has_code));
        let (order, roots) =
            reverse_postorder(blocks.len(), candidates, |at| &blocks[at as usize].successors);
        let mut position = vec![u32::MAX; blocks.len()];
        (0..).zip(&order).for_each(|(at, &block)| position[block as usize] = at);
        // Code that nothing is known to reach must not blur the code that it runs into.
        let first_unreached = roots.get(1).map_or(u32::MAX, |&root| position[root as usize]);
        for &(from, to) in &edges {
            let (from_position, to_position) = (position[from as usize], position[to as usize]);
            if from_position != u32::MAX
                && (from_position < first_unreached || to_position >= first_unreached)
            {
                blocks[to as usize].predecessors.push(from);
            }
        }
        let dominators =
            Dominators::new(blocks.len(), &order, &roots, |at| &blocks[at as usize].predecessors, effort);
        let (post_dominators, effort) = (OnceCell::new(), effort.clone());
        Some(Self { blocks, block_of, entry, order, position, dominators, post_dominators, effort })
    }

    /// The last instruction of a block. A hub has none, and goes by a jump into it.
    pub fn last_operation(&self, block: u32) -> u32 {
        let node = &self.blocks[block as usize];
        let from = node.predecessors.first().filter(|_| node.operations.is_empty());
        from.map_or(node, |&from| &self.blocks[from as usize]).operations.end.saturating_sub(1)
    }

    pub fn first_operation(&self, block: u32) -> u32 {
        self.blocks[block as usize].operations.clone().next().unwrap_or_else(|| self.last_operation(block))
    }

    pub fn starts_block(&self, at: u32) -> bool {
        self.blocks[self.block_of[at as usize] as usize].operations.start == at
    }

    /// Whether every path to the second instruction passes the first.
    pub fn dominates(&self, first: u32, second: u32) -> bool {
        let (above, below) = (self.block_of[first as usize], self.block_of[second as usize]);
        if above == below { first <= second } else { self.dominators.dominates(above, below) }
    }

    /// Whether every path from the first instruction to an exit passes the second.
    pub fn leads_to(&self, first: u32, second: u32) -> bool {
        let (earlier, later) = (self.block_of[first as usize], self.block_of[second as usize]);
        if earlier == later {
            return first <= second;
        }
        let post_dominators = self.post_dominators.get_or_init(|| {
            let exits =
                self.order.iter().copied().filter(|&at| self.blocks[at as usize].successors.is_empty());
            let (order, roots) =
                reverse_postorder(self.blocks.len(), exits, |at| &self.blocks[at as usize].predecessors);
            let successors = |at| &self.blocks[at as usize].successors[..];
            Dominators::new(self.blocks.len(), &order, &roots, successors, &self.effort)
        });
        post_dominators.dominates(later, earlier)
    }

    pub fn describe(&self, body: &Body) -> Vec<Block> {
        let describe = |node: &Node| {
            let operations = &body.operations[node.operations.start as usize..node.operations.end as usize];
            let range = operations
                .first()
                .zip(operations.last())
                .map_or(u64::MAX..u64::MAX, |(first, last)| first.address..last.end());
            Block { range, predecessors: node.predecessors.to_vec(), loop_header: None, outer_loop: None }
        };
        let mut blocks: Vec<_> = self.blocks.iter().map(describe).collect();
        let mut pending = Vec::new();
        // Inner loops come later in the order, so they claim their blocks first.
        for &header in self.order.iter().rev() {
            pending.extend(
                self.blocks[header as usize]
                    .predecessors
                    .iter()
                    .filter(|&&from| self.dominators.dominates(header, from)),
            );
            if !pending.is_empty() {
                blocks[header as usize].loop_header = Some(header);
            }
            while let Some(mut at) = pending.pop() {
                if let Some(inner) = blocks[at as usize].loop_header {
                    at = std::iter::successors(Some(inner), |&inner| blocks[inner as usize].outer_loop)
                        .take_while(|_| self.effort.spend(1))
                        .last()
                        .unwrap_or(header);
                    if at == header {
                        continue;
                    }
                    blocks[at as usize].outer_loop = Some(header);
                } else {
                    blocks[at as usize].loop_header = Some(header);
                }
                pending.extend(
                    self.blocks[at as usize]
                        .predecessors
                        .iter()
                        .filter(|&&from| self.dominators.dominates(header, from)),
                );
            }
        }
        blocks
    }
}

fn is_padding(body: &Body, node: &Node) -> bool {
    node.operations.clone().all(|index| body.operations[index as usize].traits.is_padding)
}

/// Every direct transfer within the function, as instruction indexes.
fn jumps(binary: &dyn Binary, subject: &FunctionCode<'_>, body: &Body, effort: &Effort) -> Vec<(u32, u32)> {
    let mut jumps = Vec::new();
    for (index, operation) in (0..).zip(&body.operations) {
        let (Control::Jump(Destination::Direct(target)) | Control::Branch(target)) = operation.control else {
            continue;
        };
        if let Some(target) = body.index_of(target) {
            jumps.push((index, target));
        } else if binary.symbol_at(target).is_none_or(|(_, range)| range.start != target) {
            jumps.extend(
                sketch::stub_exits(binary, target)
                    .into_iter()
                    .filter_map(|exit| Some((index, body.index_of(exit)?))),
            );
        }
    }
    for range in subject.ranges {
        let hidden = binary.kernel().map(|kernel| kernel.hidden_jumps(range)).unwrap_or_default();
        for (from, to) in hidden.iter().filter_map(|&(from, to)| body.index_of(from).zip(body.index_of(to))) {
            jumps.push((from, to));
            // A jump that can be patched in can be patched out.
            let operation = &body.operations[from as usize];
            let is_jump = matches!(operation.control, Control::Jump(Destination::Direct(_)));
            jumps.extend(body.index_of(operation.end()).filter(|_| is_jump).map(|next| (from, next)));
        }
        for (calls, pad) in binary.landing_pads(range.start) {
            let Some(pad) = body.index_of(pad) else { continue };
            let is_call = |&index: &u32| matches!(body.operations[index as usize].control, Control::Call(_));
            let covered = body.indexes_in(&calls);
            if effort.keep::<[(u32, u32); 4]>(covered.len()) {
                jumps.extend(covered.filter(is_call).map(|call| (call, pad)));
            }
        }
    }
    jumps
}

/// Links each source to each target, through a hub if that saves edges.
fn fan_out(
    sources: &[u32],
    targets: impl Iterator<Item = u32>,
    blocks: &mut Vec<Node>,
    edges: &mut Vec<(u32, u32)>,
) {
    let from = match *sources {
        [] => return,
        [only] => only,
        _ => {
            let hub = blocks.len() as u32;
            blocks.push(Node::default());
            edges.extend(sources.iter().map(|&source| (source, hub)));
            hub
        }
    };
    edges.extend(targets.map(|target| (from, target)));
}

/// Finds a way into blocks that no edge reaches, and returns those for which there is none.
fn adopt_orphans(
    body: &Body,
    callees: &Callees<'_>,
    stack_pointer: Register,
    entry: u32,
    blocks: &mut Vec<Node>,
    edges: &mut Vec<(u32, u32)>,
) -> Vec<u32> {
    let mut is_reached = vec![false; blocks.len()];
    is_reached[entry as usize] = true;
    let (from_padding, from_code): (Vec<_>, Vec<_>) =
        edges.iter().partition(|edge| edge.1 == edge.0 + 1 && is_padding(body, &blocks[edge.0 as usize]));
    from_code.iter().for_each(|edge: &&(u32, u32)| is_reached[edge.1 as usize] = true);
    from_padding.iter().for_each(|edge| is_reached[edge.1 as usize] |= is_reached[edge.0 as usize]);

    let last = |node: &Node| {
        node.operations.clone().next_back().map(|index| (index, &body.operations[index as usize]))
    };
    let mut orphans = Vec::new();
    for at in (0..blocks.len()).filter(|&at| !is_reached[at] && !is_padding(body, &blocks[at])) {
        // A kernel's warning traps and goes on.
        match at.checked_sub(1).and_then(|before| last(&blocks[before])) {
            Some((_, trap)) if trap.control == Control::Trap => edges.push((at as u32 - 1, at as u32)),
            _ => orphans.push(at as u32),
        }
    }
    let mut with_table: Vec<u32> =
        body.jump_tables.iter().flat_map(|table| table.jumps.iter().copied()).collect();
    with_table.sort_unstable();
    // A jump after popping the frame is a tail call.
    let is_open = |node: &Node| {
        last(node).is_some_and(|(index, operation)| {
            matches!(operation.control, Control::Jump(Destination::Indirect(_)))
                && with_table.binary_search(&index).is_err()
                && !callees.contains_key(&index)
        }) && !node
            .operations
            .clone()
            .rev()
            .take(6)
            .map(|index| &body.operations[index as usize])
            .any(|it| it.writes.contains(stack_pointer) && !it.traits.is_call)
    };
    let open_jumps: Vec<_> =
        (0..).zip(&*blocks).filter(|(_, node)| is_open(node)).map(|(at, _)| at).collect();
    if !orphans.is_empty() {
        fan_out(&open_jumps, orphans.iter().copied(), blocks, edges);
    }
    orphans
}
