package taierapi

const (
	defaultPageSize = 10
	maxPageSize     = 10_000
	maxPageNumber   = 1_000_000_000
)

// paging is the page that a request asks for. The first is 1.
type paging struct{ CurrentPage, PageSize number }

// pageInfo says where a page lies among all items.
type pageInfo struct {
	CurrentPage int `json:"currentPage"`
	PageSize    int `json:"pageSize"`
	TotalCount  int `json:"totalCount"`
	TotalPage   int `json:"totalPage"`
}

type page[Data any] struct {
	pageInfo
	Data Data `json:"data"`
}

// within places the wanted page among a total of items.
func (p paging) within(total int) pageInfo {
	current := min(max(p.CurrentPage, 1), maxPageNumber)
	size := defaultPageSize
	if p.PageSize > 0 {
		size = int(min(p.PageSize, maxPageSize))
	}
	return pageInfo{CurrentPage: int(current), PageSize: size, TotalCount: total, TotalPage: (total + size - 1) / size}
}

// bounds returns the index of the page's first item, and the index after its last.
func (p pageInfo) bounds() (from, to int) {
	from = min((p.CurrentPage-1)*p.PageSize, p.TotalCount)
	to = min(p.CurrentPage*p.PageSize, p.TotalCount)
	return from, to
}
