// Go's entrants, which go.c runs. They follow linux/locking.h, linux/programs.c and linux/server.c.
package main

import (
	"fmt"
	"math/rand"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

func check(ok bool) {
	if !ok {
		panic("the workload's result is wrong")
	}
}

func shape(name string) int {
	value, err := strconv.Atoi(os.Getenv(name))
	check(err == nil)
	return value
}

func each(spent time.Duration, operations int) float64 {
	return float64(spent) / float64(operations)
}

func together(count int, body func(index int)) {
	var group sync.WaitGroup
	group.Add(count)
	for i := 0; i < count; i++ {
		go func(index int) {
			body(index)
			group.Done()
		}(i)
	}
	group.Wait()
}

// Each fills a cache line.
type guarded struct {
	mutex sync.Mutex
	uses  int
	_     [48]byte
}

func (object *guarded) use() {
	object.mutex.Lock()
	object.uses++
	object.mutex.Unlock()
}

func allUses(objects []guarded) (sum int) {
	for i := range objects {
		sum += objects[i].uses
	}
	return sum
}

func shareMutexes(mutexes, locks int) float64 {
	objects := make([]guarded, mutexes)
	lockers, perYield := 2*shape("LOCKERS_PER_VCPU"), shape("LOCKS_PER_YIELD")
	began := time.Now()
	together(lockers, func(index int) {
		random := uint32(index) * 2654435761
		for left := locks / perYield; left != 0; left-- {
			for i := 0; i < perYield; i++ {
				random = random*1664525 + 1013904223
				objects[uint64(random)*uint64(mutexes)>>32].use()
			}
			runtime.Gosched()
		}
	})
	cost := each(time.Since(began), lockers*locks)
	check(allUses(objects) == lockers*locks)
	return cost
}

func visit() (visitor, owner float64) {
	objects := make([]guarded, shape("VISITED_MUTEXES"))
	visits, least, most := shape("VISITS"), shape("LEAST_VISIT_GAP_US"), shape("MOST_VISIT_GAP_US")
	var done atomic.Bool
	var ownerUses int
	began := time.Now()
	together(2, func(index int) {
		if index == 0 {
			uses := 0
			for ; !done.Load(); uses += len(objects) {
				for i := range objects {
					objects[i].use()
				}
			}
			owner, ownerUses = each(time.Since(began), uses), uses
			return
		}
		var spent time.Duration
		for i := 0; i < visits; i++ {
			object := &objects[rand.Intn(len(objects))]
			now := time.Since(began)
			due := now + time.Duration(least+rand.Intn(most-least))*time.Microsecond
			for now < due {
				now = time.Since(began)
			}
			object.use()
			spent += time.Since(began) - now
		}
		visitor = each(spent, visits)
		done.Store(true)
	})
	check(allUses(objects) == ownerUses+visits)
	return visitor, owner
}

func sumLeaves(first, leaves, branches int) int {
	if leaves == 1 {
		return first
	}
	var sum atomic.Int64
	together(branches, func(index int) {
		sum.Add(int64(sumLeaves(first+index*(leaves/branches), leaves/branches, branches)))
	})
	return int(sum.Load())
}

func forkJoin() float64 {
	leaves := shape("LEAVES")
	began := time.Now()
	check(sumLeaves(0, leaves, shape("BRANCHES")) == leaves*(leaves-1)/2)
	return each(time.Since(began), leaves)
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func sleepers() float64 {
	runtime.GOMAXPROCS(1)
	least, most := shape("LEAST_NAP_US"), shape("MOST_NAP_US")
	untimed, timed := int64(shape("UNTIMED_NAPS")), int64(shape("TIMED_WAKES"))
	var naps atomic.Int64
	var before, after time.Duration
	together(shape("CROWD"), func(index int) {
		random := uint32(index) * 2654435761
		for nap := naps.Add(1); nap <= untimed+timed; nap = naps.Add(1) {
			if nap == untimed {
				before = cpuTime()
			} else if nap == untimed+timed {
				after = cpuTime()
			}
			random = random*1664525 + 1013904223
			us := uint64(least) + uint64(random)*uint64(most-least)>>32
			time.Sleep(time.Duration(us) * time.Microsecond)
		}
	})
	check(naps.Load() == untimed+timed+int64(shape("CROWD")))
	return each(after-before, int(timed))
}

func spawnFirst() float64 {
	runtime.GOMAXPROCS(1)
	crowd := shape("CROWD")
	gate := make(chan struct{})
	var started sync.WaitGroup
	started.Add(crowd)
	began := time.Now()
	for i := 0; i < crowd; i++ {
		go func() {
			started.Done()
			<-gate
		}()
	}
	started.Wait()
	return each(time.Since(began), crowd)
}

func main() {
	runtime.GOMAXPROCS(2)
	var figure float64
	switch os.Args[1] {
	case "mutex_contended":
		figure = shareMutexes(1, shape("CONTENDED_LOCKS"))
	case "mutex_spread":
		figure = shareMutexes(shape("SPREAD_MUTEXES"), shape("SPREAD_LOCKS"))
	case "visit":
		figure, _ = visit()
	case "visit_owner":
		_, figure = visit()
	case "fork_join":
		figure = forkJoin()
	case "sleepers_100k":
		figure = sleepers()
	case "spawn_first":
		figure = spawnFirst()
	default:
		panic("no such row")
	}
	fmt.Println(figure)
}
