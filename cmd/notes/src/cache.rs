//! A map that forgets what was used longest ago, to stay within a size.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

/// What an entry costs beside its value.
const OVERHEAD_BYTES: usize = 256;

pub(crate) struct Cache<K, V> {
    entries: HashMap<K, Entry<V>>,
    by_age: BTreeMap<u64, K>,
    clock: u64,
    bytes: usize,
    limit: usize,
}

struct Entry<V> {
    value: V,
    bytes: usize,
    used: u64,
}

impl<K: Clone + Eq + Hash, V: Clone> Cache<K, V> {
    pub(crate) fn new(limit: usize) -> Self {
        Self { entries: HashMap::new(), by_age: BTreeMap::new(), clock: 0, bytes: 0, limit }
    }

    pub(crate) fn get(&mut self, key: &K) -> Option<V> {
        let entry = self.entries.get_mut(key)?;
        let key = self.by_age.remove(&entry.used)?;
        self.clock += 1;
        entry.used = self.clock;
        self.by_age.insert(self.clock, key);
        Some(entry.value.clone())
    }

    pub(crate) fn put(&mut self, key: K, value: V, bytes: usize) {
        self.remove(&key);
        let bytes = bytes + OVERHEAD_BYTES;
        if bytes > self.limit {
            return;
        }
        while self.bytes + bytes > self.limit
            && let Some((_, oldest)) = self.by_age.pop_first()
        {
            self.remove(&oldest);
        }
        self.clock += 1;
        self.bytes += bytes;
        self.by_age.insert(self.clock, key.clone());
        self.entries.insert(key, Entry { value, bytes, used: self.clock });
    }

    fn remove(&mut self, key: &K) {
        if let Some(entry) = self.entries.remove(key) {
            self.by_age.remove(&entry.used);
            self.bytes -= entry.bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_used_longest_ago_goes_first() {
        let mut cache = Cache::new(2 * (OVERHEAD_BYTES + 10));
        cache.put('a', 1, 10);
        cache.put('b', 2, 10);
        cache.put('b', 3, 10);
        cache.get(&'a');
        cache.put('c', 4, 10);
        cache.put('d', 5, 1000);
        assert_eq!(['a', 'b', 'c', 'd'].map(|key| cache.get(&key)), [Some(1), None, Some(4), None]);
    }
}
