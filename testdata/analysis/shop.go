// Registers, maps, slices, interfaces and the run-time's allocator.
package main

import "os"

type User struct {
	Active bool
	ID     int64
	Name   string
	Next   *User
	Score  float64
}

type Shape interface{ Area() int64 }
type Rect struct{ W, H int64 }

func (r *Rect) Area() int64 { return r.W * r.H }

type Index struct {
	byName map[string]*User
	byID   map[int64]User
	shapes []Shape
	users  []User
}

//go:noinline
func score(ix *Index, id int64) float64 { return ix.byID[id].Score }

//= main.score: main.Index+8 byID; main.User+40 Score

//go:noinline
func named(ix *Index, name string) int64 { return ix.byName[name].ID }

//= main.named: main.Index+0 byName; main.User+8 ID

//go:noinline
func total(ix *Index) (sum int64) {
	for _, user := range ix.byName {
		sum += user.Next.ID
	}
	return
}

//~ main.total: main.Index+0 byName; main.User+32 Next; main.User+8 ID

//go:noinline
func several(name string, weight float64, user *User, rect *Rect) (int, float64, *Rect, *User) {
	return len(name), weight, rect, user
}

//go:noinline
func last(user *User, rect *Rect) int64 {
	_, _, shape, found := several("", 1, user, rect)
	return shape.H + found.Next.ID
}

//= main.last: main.Rect+8 H; main.User+32 Next; main.User+8 ID

//go:noinline
func link(user *User) { user.Next = &User{ID: 7} }

//~ main.link: main.User+32 Next; main.User+8 ID

//go:noinline
func element(ix *Index, i int) int64 { return ix.users[i].ID }

//= main.element: main.Index+40 users.array; main.Index+48 users.len; main.User+8 ID

//go:noinline
func height(shapes []Shape, i int) int64 { return shapes[i].(*Rect).H }

//= main.height: main.Shape+0 tab; main.Shape+8 data; main.Rect+8 H

func main() {
	ix, user := &Index{shapes: []Shape{&Rect{}}}, &User{}
	link(user)
	os.Exit(int(int64(score(ix, 1)) + named(ix, "") + total(ix) + last(user, nil) + element(ix, 0) + height(ix.shapes, 0)))
}
