// Each mode has one fault that is known by construction.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"
)

type Account struct {
	ID int64
	// What the bank knows of its holder.
	Notes   [200]byte
	Balance int64 `unit:"cents"`
	History [200]byte
	Limit   int64
}

type Bank struct {
	accounts []Account
	byName   map[string]int
	names    []string
}

type Counters struct {
	received int64
	sent     int64
}

type Link struct{ next *Link }

func repeat(work func()) {
	for start := time.Now(); time.Since(start) < 400*time.Millisecond; {
		work()
	}
}

//go:noinline
func (bank *Bank) audit() (sum int64) {
	for i := uint64(0); i < 1<<17; i++ {
		account := &bank.accounts[(i*i+uint64(sum))*0x9e3779b97f4a7c15>>47]
		if sum += account.ID; account.Balance <= sum {
			sum += account.Limit
		}
	}
	return
}

//go:noinline
func (bank *Bank) find() (sum int) {
	for _, name := range bank.names {
		sum += bank.byName[name]
	}
	return
}

//go:noinline
func receive(counters *Counters) { counters.received++ }

//go:noinline
func send(counters *Counters) { counters.sent++ }

func main() {
	bank, counters := &Bank{byName: map[string]int{}}, &Counters{}
	switch os.Args[1] {
	case "audit":
		bank.accounts = make([]Account, 1<<17)
		for i := range bank.accounts {
			account := &bank.accounts[i]
			account.ID, account.Balance, account.Limit = int64(i), 1, 2
		}
		repeat(func() { bank.audit() })
		fmt.Println(bank.audit()) // AFTER THE AUDIT
	case "find":
		for i := 0; i < 1<<19; i++ {
			bank.names = append(bank.names, strconv.Itoa(i))
			bank.byName[strconv.Itoa(i)] = i
		}
		repeat(func() { bank.find() })
	case "collect":
		var first *Link
		for i := 0; i < 1<<20; i++ {
			first = &Link{first}
		}
		repeat(runtime.GC)
		runtime.KeepAlive(first)
	case "count":
		var all sync.WaitGroup
		for _, count := range []func(*Counters){receive, send} {
			all.Add(1)
			go func(count func(*Counters)) {
				repeat(func() {
					for i := 0; i < 1<<18; i++ {
						count(counters)
					}
					// The goroutine wakes on whichever thread is free.
					time.Sleep(time.Microsecond)
				})
				all.Done()
			}(count)
		}
		all.Wait()
	}
}
